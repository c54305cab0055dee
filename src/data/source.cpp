#include "data/source.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/arrays/uneven.hpp"
#include "data/pictures/mask_file.hpp"
#include "data/stored_labels.hpp"

namespace covey {
namespace {

StoredImages resized_like(const StoredImages& masks, const StoredImages& images) {
  if (!images.are_resized()) return masks;
  const auto& [shape, type] = masks.form();
  const Resize resize = images.conversion().resize;
  const bool is_padded = resize >= Resize::pad;
  return masks.converted({.to = {with_channels(extent_of(images.form().shape), shape.channels),
                                 is_padded ? std::max(type, Type::f32) : type},
                          .resize = resize,
                          .mask_padding = is_padded ? NAN : 0});
}

/// Maps of a size of their own are taken as they are, so their images may only be stretched.
void require_whole(const StoredImages& images, const StoredArray& maps) {
  const Resize resize = images.conversion().resize;
  if (resize == Resize::stretch || !images.are_resized()) return;
  refuse(
      "the maps of {} have another size than their images, and cannot follow --resize {}; only "
      "stretch keeps the two together",
      maps.origin, name_of(resize, kResizeNames));
}

/// The shape of one sample of an array whose samples differ in size.
Shape shape_in(const StoredImages& images, Index row) {
  const StoredArray& array = images.array();
  return array.sizes
             ? layout_of_row(row_in_memory(array, array.dims_of(row), {}), images.layout()).shape()
             : images.layout().shape();
}

std::string two_sizes(const StoredImages& images) {
  Index other = 1;
  while (shape_in(images, other) == shape_in(images, 0)) ++other;
  return fmt::format("in {}, sample 0 is {}, and sample {} is {}", images.array().origin,
                     shape_text(shape_in(images, 0)), other, shape_text(shape_in(images, other)));
}

/// Before they are resized, which would hide it.
void require_same_sides(const StoredImages& inputs, const StoredImages& maps) {
  for (Index row = 0;
       inputs.are_resized() && (inputs.array().sizes || maps.array().sizes) && row < inputs.count();
       ++row) {
    const Shape input = shape_in(inputs, row).spatial(), map = shape_in(maps, row).spatial();
    if (input != map)
      refuse("{}: the map of sample {} is {}, but its input is {}", maps.array().origin, row,
             shape_text(map), shape_text(input));
  }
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

void Source::require_true_values(const StoredArray& array) const {
  array.check();
  if (!array.is_rescaled || !options_.as_trained.is_early) return;
  options_.accepted.confirmed(
      Risk::scales,
      fmt::format("{} has a scale_factor or an add_offset, which the release that trained the "
                  "model left out. If it was trained on such files, train it again",
                  array.origin));
}

StoredImages Source::stored_images(const std::string& split, std::optional<Type> type) const {
  const SplitArrays& found = arrays_of(split);
  const StoredArray& array = *found.images;
  require_true_values(array);
  const LayoutClues clues{options_.layout, found.labels, model_, found.is_canonical(),
                          options_.as_trained.layout};
  return {array, is_table(array) ? layout_of_table(array) : find_layout(array, clues),
          type.value_or(pixel_type(array.element))};
}

std::optional<std::pair<Extent, Resize>> Source::frame_for(const StoredImages& images) const {
  if (is_table(images.array())) return std::nullopt;
  const int axes = images.layout().spatial_axes;
  if (!options_.size.empty())
    return std::pair(options_.extent(axes), options_.resize.value_or(Resize::stretch));
  const bool is_trained_on_crops = model_.takes_crops && model_.is_trained && model_.resize;
  if (!images.array().sizes && !is_trained_on_crops) return std::nullopt;

  const std::optional<Resize> resize = options_.resize ? options_.resize : model_.resize;
  if (model_.takes_any_size && (!resize || resize == Resize::only_pad)) return std::nullopt;
  if (!model_.is_trained && resize == Resize::pad)
    return std::pair(extent_of(images.form().shape), Resize::only_pad);
  const bool has_frame = model_.input && model_.input->rank() == axes + 1;
  if (has_frame && (resize || model_.takes_crops))
    return std::pair(extent_of(as_image(*model_.input)), resize.value_or(Resize::stretch));
  if (!images.array().sizes) return std::nullopt;
  model_.refuse_sizes(two_sizes(images));
}

StoredImages Source::images(const std::string& split, std::optional<Type> type) const {
  const StoredImages images = stored_images(split, type);
  const StoredArray& array = images.array();
  Conversion conversion{.to = images.form()};
  if (const std::optional<double> fill = options_.fill;
      fill && array.element.kind == Element::Kind::real)
    conversion.recode = [fill](double value) { return std::isnan(value) ? *fill : value; };
  if (is_table(array)) return images.recoded(conversion);

  const Index own = images.form().shape.channels, channels = options_.channels.value_or(own);
  if (!converts_channels(own, channels))
    refuse("--channels {} cannot be made of the {} that {} has", channels, own, array.origin);
  conversion.to.shape.channels = channels;
  const auto frame = frame_for(images);
  if (frame && frame->first.volume() > Layout::kMostValues / channels)
    refuse("--size gives a sample more than the limit of {} values",
           with_commas(Layout::kMostValues));
  if (!frame || keeps_sizes_for_crops(split)) return images.recoded(conversion);
  conversion.to.shape = with_channels(frame->first, channels);
  conversion.resize = frame->second;
  return images.converted(conversion);
}

// Maps of a size of their own belong only to the whole of an image.
bool Source::keeps_sizes_for_crops(const std::string& split) const {
  if (!model_.takes_crops) return false;
  const StoredImages own = stored_images(split);
  const auto frame = frame_for(own);
  const StoredArray* targets = target_array(split);
  const bool has_own_maps =
      targets != nullptr && targets->dims.size() > 2 && !layout_of_maps(*targets, own.layout());
  const bool may_differ = own.array().sizes || !options_.feeding.python.empty();
  return frame && !has_own_maps && (may_differ || frame->first != extent_of(own.form().shape));
}

Shape Source::taken_shape(const std::string& split) const {
  const StoredImages all = images(split);
  const auto frame = frame_for(stored_images(split));
  return frame ? shape_of(with_channels(frame->first, all.form().shape.channels),
                          all.layout().spatial_axes)
               : all.shape();
}

std::optional<Resize> Source::resize(const std::string& split) const {
  const StoredImages own = stored_images(split);
  if (const auto frame = frame_for(own);
      frame && (own.array().sizes || frame->first != extent_of(own.form().shape)))
    return frame->second;
  const StoredArray* stored = arrays_of(split).resize;
  if (stored == nullptr) return std::nullopt;
  return Resize(choose(read_text_labels(*stored, 1).at(0), kResizeNames, "resize in " + path_));
}

Index Source::changed_scans(const std::string& split) const {
  const StoredArray* stored = arrays_of(split).changed_scans;
  return stored != nullptr ? read_number_labels(*stored, 1).at(0) : 0;
}

Space Source::space(const std::string& split) const {
  const StoredArray* stored = arrays_of(split).spacing;
  if (stored == nullptr) {
    const auto is_scan = [](const std::string& name) {
      return lowercase(name).ends_with(".nii") || lowercase(name).ends_with(".nii.gz");
    };
    if (model_.space && model_.space->is_turned && std::ranges::any_of(files(split), is_scan))
      refuse(
          "the scans in {} were packed as they are stored, but the model takes them turned; pack "
          "them again",
          path_);
    if (options_.spacing.empty() || options_.spacing == "none") return {};
    refuse("--spacing is for NIfTI scans, which {} does not hold", path_);
  }
  stored->check();
  Space space{true};
  if (!stored->element.is_number() || stored->size() != 3)
    refuse("{} must be three numbers", stored->origin);
  std::ranges::copy(all_numbers(*stored), space.spacing.begin());

  Space wanted = model_.space.value_or(space);
  if (options_.spacing == "none") {
    wanted.spacing = {};
  } else if (!options_.spacing.empty() && options_.spacing != "median") {
    wanted.spacing = spacing_in(options_.spacing, images(split).layout().spatial_axes);
  }
  const bool are_changed = changed_scans(split) > 0;
  if (!wanted.is_turned && are_changed)
    refuse(
        "the scans in {} were turned or resampled, but the model takes scans as they are stored; "
        "give it their folder",
        path_);
  if ((wanted.has_spacing() || (wanted.is_turned && options_.spacing == "none" && are_changed)) &&
      !are_alike(wanted.spacing, space.spacing))
    refuse("the scans in {} have the spacing {}; pack them again with --spacing {}", path_,
           space.spacing_text(), wanted.spacing_text());
  return space;
}

StoredImages Source::with_two_classes(const StoredImages& masks, const std::string& split) const {
  if (!options_.threshold) return masks;
  const StoredArray* padded = arrays_of(split).padding;
  const double padding =
      padded != nullptr ? static_cast<double>(read_number_labels(*padded, 1).at(0)) : NAN;
  Conversion conversion = masks.conversion();
  const bool has_gaps = padded != nullptr || conversion.to.type >= Type::f32;
  conversion.to.type = has_gaps ? Type::f32 : Type::u8;
  conversion.mask_padding = conversion.mask_padding.value_or(0);
  conversion.recode = [padding, threshold = *options_.threshold](double label) {
    return std::isnan(label) || label == padding ? NAN
           : brightness_of(label) > threshold    ? 1.0
                                                 : 0.0;
  };
  return masks.are_resized() ? masks.converted(conversion) : masks.recoded(conversion);
}

std::optional<Index> Source::padding(const std::string& split) const {
  const StoredArray* stored = arrays_of(split).padding;
  return stored != nullptr && !options_.threshold
             ? std::optional(read_number_labels(*stored, 1).at(0))
             : std::nullopt;
}

std::optional<StoredImages> Source::targets(const std::string& split, const Shape& sides) const {
  const StoredArray& array = *target_array(split);
  const StoredImages inputs = images(split);
  require_true_values(array);
  if (array.element.kind == Element::Kind::text) return std::nullopt;
  if (!array.element.is_number()) refuse("{}: labels must be numbers or strings", array.origin);
  std::optional<Layout> layout = layout_of_rows(array, inputs.count());
  const bool wants_others = sides.rank() > 0 && sides != inputs.shape().spatial();
  Layout alike = inputs.layout();
  if (!array.usual_layout.empty()) alike.name = array.usual_layout;
  if (!layout && wants_others) layout = layout_of_maps(array, alike, sides);
  const bool is_as_wanted = layout.has_value();
  if (!layout) layout = layout_of_maps(array, alike);
  if (!layout || (!array.sizes && layout->shape().size() > Layout::kMostValues)) {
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
  if (!is_as_wanted) {
    require_same_sides(inputs, targets);
    return with_two_classes(resized_like(targets, inputs), split);
  }
  if (layout->spatial_axes == 0) return targets;
  require_whole(inputs, array);
  require_place_of_channels(inputs, targets);
  return with_two_classes(targets, split);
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
  require_unlike_in_case(names, "groups", found->origin, options_.accepted);
  return names;
}

std::optional<Labels> Source::labels(const std::string& split) const {
  const SplitArrays& found = arrays_of(split);
  if (found.labels == nullptr) return std::nullopt;
  require_true_values(*found.labels);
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
  array->check();
  return array->read_texts();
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
  all = class_names_among(std::move(all));
  require_unlike_in_case(all, "classes", path_, options_.accepted);
  return all;
}

// Only a 0 proves that they count from 0, and only one too many for that, that they count from 1.
std::optional<Index> Source::first_label(const Labels& labels) const {
  const auto range_of = [](std::vector<Index> values) {
    std::erase(values, Labels::kMissing);
    return std::ranges::minmax(values.empty() ? std::vector<Index>{1} : values);
  };
  if (labels.class_names.empty() || range_of(labels.values).min < 1) return 0;
  if (!options_.feeding.python.empty()) return 0;  // a few samples prove nothing
  Index largest = 0;
  for (const SplitArrays& split : splits_) {
    if (split.labels == nullptr) continue;
    const auto [least, most] = range_of(numbers(split));
    if (least < 1 || !split.images->layout.empty()) return 0;  // formats that fix one fix both
    largest = std::max(largest, most);
  }
  return largest == std::ssize(labels.class_names) ? std::optional<Index>(1) : std::nullopt;
}

}  // namespace covey
