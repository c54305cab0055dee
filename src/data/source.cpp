#include "data/source.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "data/stored_labels.hpp"

namespace covey {
namespace {

StoredImages resized_like(const StoredImages& masks, const Conversion& of_images) {
  const Extent extent = extent_of(of_images.to.shape);
  if (extent == extent_of(masks.form().shape)) return masks;
  if (of_images.resize == Resize::pad) {
    refuse("--resize pad takes masks only from image files, not from {}", masks.array().origin);
  }
  return masks.converted(
      {.to = {with_channels(extent, masks.form().shape.channels), masks.form().type},
       .resize = of_images.resize,
       .mask_padding = 0});
}

/// Maps of a size of their own are taken as they are, so their images may only be stretched.
void require_whole(const Conversion& of_images, const StoredArray& maps) {
  if (of_images.resize == Resize::stretch ||
      extent_of(of_images.from.shape) == extent_of(of_images.to.shape))
    return;
  refuse(
      "the maps of {} have another size than their images, and cannot follow --resize {}; only "
      "stretch keeps the two together",
      maps.origin, name_of(of_images.resize, kResizeNames));
}

/// Where the shape of maps does not tell it, their channels lie where those of the inputs do.
void require_place_of_channels(const StoredImages& inputs, const StoredImages& maps) {
  const Shape shape = maps.shape();
  const Index axes = std::ssize(inputs.array().dims);
  const bool inputs_tell = axes > 2 && axes > inputs.shape().rank();
  if (inputs_tell || shape != Shape::filled(shape.rank(), shape.channels())) return;
  refuse("{} is {}, so its channels could be first or last, and the inputs do not show which; {}",
         maps.array().origin, maps.array().form(),
         axes > 2 ? "give those an axis of channels in the same place"
                  : "flatten the targets and the model's output");
}

/// Refuses gaps unless they are accepted.
std::optional<std::string> doubt_of_gaps(const StoredArray& array, const Accepted& accepted) {
  if (!array.has_gaps()) return std::nullopt;
  return accepted.confirmed(
      Risk::blanks,
      fmt::format("parts of {} were never written, as when a writer stops early, and read as its "
                  "fill value, usually 0",
                  array.origin));
}

}  // namespace

Source::Source(std::string path, std::vector<StoredArray> arrays, ReadOptions options,
               ModelClues model)
    : path_(std::move(path)),
      arrays_(std::move(arrays)),
      options_(std::move(options)),
      model_(model),
      splits_(find_splits(path_, arrays_, options_)) {
  find_withheld_labels();
}

// Competitions hand out their test sets like this.
void Source::find_withheld_labels() {
  const auto labels_of = [](const SplitArrays& split) {
    constexpr double kMostLooked = 1 << 24;
    const StoredArray* array = split.labels;
    if (array == nullptr || !array->element.is_number() || array->dims.size() > 2 ||
        array->size() > kMostLooked) {
      return std::vector<double>();
    }
    array->check();
    return all_numbers(*array);
  };
  const auto is_blank = [](double label) { return label == -1 || std::isnan(label); };
  for (SplitArrays& split :
       std::span(splits_).subspan(splits_.front().name == "train" ? 1 : splits_.size())) {
    const std::vector<double> labels = labels_of(split);
    if (labels.empty() || !std::ranges::all_of(labels, is_blank)) continue;
    if (labels[0] == -1 && std::ranges::any_of(labels_of(splits_.front()), is_blank)) continue;
    split.labels = nullptr;
    withheld_.push_back(split.name);
  }
}

std::vector<std::string> Source::splits() const {
  std::vector<std::string> names;
  names.reserve(splits_.size());
  for (const SplitArrays& split : splits_) names.push_back(split.name);
  return names;
}

bool Source::is_table(const StoredArray& array) const {
  if (array.dims.empty() || array.dims.size() > 2 || !array.element.is_number()) return false;
  const std::optional<Shape>& wanted = model_.input;
  if (model_.has_more_inputs) return !wanted || wanted->pixels() == 1;
  return wanted && wanted->rank() == 1 &&
         (options_.layout.empty() || options_.layout == kChannelsLast);
}

bool Source::is_side_table(const std::string& split) const {
  return model_.has_more_inputs && is_table(image_array(split));
}

StoredImages Source::images(const std::string& split, std::optional<Type> type) const {
  const SplitArrays& found = arrays_of(split);
  const StoredArray& array = *found.images;
  array.check();
  if (is_table(array))
    return {array, layout_of_table(array), type.value_or(pixel_type(array.element))};
  const LayoutClues clues{options_.layout, found.labels, model_, found.is_canonical(),
                          options_.as_trained.layout};
  const StoredImages images(array, find_layout(array, clues),
                            type.value_or(pixel_type(array.element)));
  const ImageShape& own = images.form().shape;
  const Index channels = options_.channels.value_or(own.channels);
  if (!converts_channels(own.channels, channels)) {
    refuse("--channels {} cannot be made of the {} that {} has", channels, own.channels,
           array.origin);
  }
  const Extent extent =
      options_.size.empty() ? extent_of(own) : options_.extent(images.layout().spatial_axes);
  if (extent.volume() > Layout::kMostValues / channels) {
    refuse("--size gives a sample more than the limit of {} values",
           with_commas(Layout::kMostValues));
  }
  return images.converted({.to = {with_channels(extent, channels), images.form().type},
                           .resize = options_.resize.value_or(Resize::stretch)});
}

std::optional<Resize> Source::resize(const std::string& split) const {
  const Conversion conversion = images(split).conversion();
  if (extent_of(conversion.from.shape) != extent_of(conversion.to.shape)) return conversion.resize;
  const StoredArray* stored = arrays_of(split).resize;
  if (stored == nullptr) return std::nullopt;
  return Resize(choose(read_text_labels(*stored, 1).at(0), kResizeNames, "resize in " + path_));
}

std::optional<Index> Source::padding(const std::string& split) const {
  const StoredArray* stored = arrays_of(split).padding;
  return stored != nullptr ? std::optional(read_number_labels(*stored, 1).at(0)) : std::nullopt;
}

std::optional<StoredImages> Source::targets(const std::string& split, const Shape& sides) const {
  const StoredArray& array = *target_array(split);
  const StoredImages inputs = images(split);
  array.check();
  if (array.element.kind == Element::Kind::text) return std::nullopt;
  if (!array.element.is_number()) refuse("{}: labels must be numbers or strings", array.origin);
  std::optional<Layout> layout = layout_of_rows(array, inputs.count());
  const bool wants_others = sides.rank() > 0 && sides != inputs.shape().spatial();
  Layout alike = inputs.layout();
  if (!array.usual_layout.empty()) alike.name = array.usual_layout;
  if (!layout && wants_others) layout = layout_of_maps(array, alike, sides);
  const bool is_as_wanted = layout.has_value();
  if (!layout) layout = layout_of_maps(array, alike);
  if (!layout || layout->shape().size() > Layout::kMostValues) {
    refuse_misfit(array, inputs.count(), inputs.layout().shape(),
                  wants_others ? sides : inputs.layout().shape().spatial());
  }
  // Labels may be too large for a float, as those of brain atlases are.
  const bool is_wide = array.element.kind != Element::Kind::real && array.element.size >= 4;
  const bool is_flag = array.element.kind == Element::Kind::boolean;
  StoredImages targets(array, *layout,
                       is_wide   ? Type::f64
                       : is_flag ? Type::u8
                                 : pixel_type(array.element));
  if (!is_as_wanted) return resized_like(targets, inputs.conversion());
  if (layout->spatial_axes == 0) return targets;
  require_whole(inputs.conversion(), array);
  require_place_of_channels(inputs, targets);
  return targets;
}

std::vector<std::string> Source::class_names(const std::string& split) const {
  const StoredArray* names = arrays_of(split).class_names;
  return names != nullptr ? read_class_names(*names) : std::vector<std::string>();
}

std::vector<std::string> Source::groups(const std::string& split, const std::string& array) const {
  if (array == kNoGroups) return {};
  const StoredArray* found =
      array.empty() ? arrays_of(split).groups : array_in_split(arrays_, split, array);
  if (found == nullptr && !array.empty() && split == splits_.front().name)
    found = &array_called(path_, arrays_, split, "groups", array);
  if (found == nullptr) return {};
  std::vector<std::string> names =
      read_groups(*found, options_.feeding.count.value_or(images(split).count()));
  doubt_of_gaps(*found, options_.accepted);
  return names;
}

std::optional<Labels> Source::labels(const std::string& split) const {
  const SplitArrays& found = arrays_of(split);
  if (found.labels == nullptr) return std::nullopt;
  const std::vector<std::string> names = class_names(split);
  if (found.labels->element.kind == Element::Kind::text) {
    return Labels::of_texts(origin(split), texts(found), names.empty() ? distinct_texts() : names);
  }
  Labels labels{origin(split), numbers(found), names};
  labels.first = first_label(labels);
  return labels;
}

std::vector<std::string> Source::files(const std::string& split) const {
  const StoredArray* array = arrays_of(split).files;
  const Index count = images(split).count();
  if (array == nullptr || array->element.kind != Element::Kind::text ||
      array->dims != std::vector{static_cast<std::size_t>(count)}) {
    return {};
  }
  return read_text_labels(*array, count);
}

std::vector<std::string> Source::sources(const std::string& split) const {
  std::vector<std::string> paths = image_array(split).files();
  if (const StoredArray* targets = target_array(split))
    std::ranges::move(targets->files(), std::back_inserter(paths));
  return paths;
}

std::vector<std::string> Source::doubts(const std::string& split, bool with_targets) const {
  std::vector<std::string> doubts;
  for (const StoredArray* array :
       {&image_array(split), with_targets ? target_array(split) : nullptr}) {
    if (const auto doubt =
            array != nullptr ? doubt_of_gaps(*array, options_.accepted) : std::nullopt)
      doubts.push_back(*doubt);
  }
  if (const std::string doubt = images(split).layout().doubt; !doubt.empty())
    doubts.push_back(doubt);
  return doubts;
}

std::string Source::origin(const std::string& split) const {
  return split == "root" ? path_ : fmt::format("{} ({})", path_, split);
}

const SplitArrays& Source::arrays_of(const std::string& split) const {
  return *std::ranges::find(splits_, split, &SplitArrays::name);
}

std::vector<Index> Source::numbers(const SplitArrays& split) const {
  return read_number_labels(*split.labels, images(split.name).count());
}

std::vector<std::string> Source::texts(const SplitArrays& split) const {
  return read_text_labels(*split.labels, images(split.name).count());
}

std::vector<std::string> Source::distinct_texts() const {
  std::vector<std::string> all;
  for (const SplitArrays& split : splits_) {
    if (split.labels != nullptr) std::ranges::move(texts(split), std::back_inserter(all));
  }
  return class_names_among(std::move(all));
}

// Only a 0 proves that they count from 0, and only one too many for that, that they count from 1.
std::optional<Index> Source::first_label(const Labels& labels) const {
  if (labels.class_names.empty() || std::ranges::min(labels.values) < 1) return 0;
  if (!options_.feeding.python.empty()) return 0;  // a few samples prove nothing
  Index largest = 0;
  for (const SplitArrays& split : splits_) {
    if (split.labels == nullptr) continue;
    const auto [least, most] = std::ranges::minmax(numbers(split));
    if (least < 1 || !split.images->layout.empty()) return 0;  // formats that fix one fix both
    largest = std::max(largest, most);
  }
  return largest == std::ssize(labels.class_names) ? std::optional<Index>(1) : std::nullopt;
}

}  // namespace covey
