#include "data/collections/picture_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <cmath>
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"

namespace covey {
namespace {

template <class T>
std::vector<T> slice(const std::vector<T>& list, Range range) {
  return {list.begin() + range.begin, list.begin() + range.end};
}

class ArrayMaker {
 public:
  explicit ArrayMaker(const PreparedPictures& pictures)
      : all_(pictures.all), plan_(pictures.plan), frames_(pictures.frames) {
    const Preparation& plan = plan_;
    for (Range split; split.end < all_->size(); add_split(split)) {
      split.begin = split.end;
      while (split.end < all_->size() && all_->splits[split.end] == all_->splits[split.begin])
        ++split.end;
    }
    if (plan.resize) add_texts(kResizeName, {std::string(name_of(*plan.resize, kResizeNames))});
    if (plan.padding)
      arrays.push_back(
          array_of_numbers(kPaddingName, all_->origin, {static_cast<double>(*plan.padding)}, {1}));
    if (!plan.space.is_turned) return;
    const Spacing& spacing = plan.space.spacing;
    arrays.push_back(array_of_numbers(kSpacingName, all_->origin, {spacing.begin(), spacing.end()},
                                      {spacing.size()}));
    arrays.push_back(array_of_numbers(kChangedScansName, all_->origin,
                                      {static_cast<double>(pictures.changed_scans)}, {1}));
  }

  std::vector<StoredArray> arrays;

 private:
  void add_split(Range samples) {
    const Collection& all = *all_;
    const std::string& split = all.splits[samples.begin];
    const auto name = [&](const std::string& word) { return canonical(split, word); };
    add_pictures(name("images"), samples, plan_.form,
                 [all = all_, plan = plan_](Index sample, std::span<std::byte> pixels) {
                   plan.read_image(*all, sample, pixels);
                 });
    add_texts(name("files"), slice(all.names, samples));
    if (all.has_mask(samples.begin)) {
      add_pictures(name("masks"), samples, plan_.mask,
                   [all = all_, plan = plan_](Index sample, std::span<std::byte> pixels) {
                     plan.read_mask(*all, sample, pixels);
                   });
    }
    if (!all.labels.empty() && !all.labels[samples.begin].empty())
      add_texts(name("labels"), slice(all.labels, samples));
    if (!all.values.empty()) add_values(name("labels"), samples);
    if (!all.groups.empty()) add_texts(name(kGroupsName), slice(all.groups, samples));
  }

  /// A column of whole numbers holds labels.
  void add_values(const std::string& name, Range samples) {
    const auto width = std::ssize(all_->columns);
    std::vector<std::size_t> dims{static_cast<std::size_t>(samples.size())};
    if (width > 1) dims.push_back(width);
    arrays.push_back(
        array_of_numbers(name, all_->origin,
                         slice(all_->values, {samples.begin * width, samples.end * width}), dims));
    const auto is_fraction = [](double value) { return value > std::floor(value); };
    if (samples.begin == 0 && (width > 1 || std::ranges::any_of(all_->values, is_fraction)))
      add_texts("class_names", all_->columns);
  }

  std::string recipe() const {
    const SampleFiles& files = plan_.files;
    return fmt::format("{} {} {} {} {} {}",
                       name_of(plan_.resize.value_or(Resize::stretch), kResizeNames),
                       files.turns_scans, plan_.space.spacing_text(), files.fill.value_or(NAN),
                       files.masks_on == MaskGrid::stored, all_->has_mask(0) ? all_->masks[0] : "");
  }

  void add_texts(const std::string& name, std::vector<std::string> texts) {
    arrays.push_back(array_of_texts(name, all_->origin, std::move(texts)));
  }

  void add_pictures(const std::string& name, Range samples, const ImageForm& form,
                    const std::function<void(Index, std::span<std::byte>)>& read) {
    const std::string& split = all_->splits[samples.begin];
    StoredArray array{
        .name = name,
        .file = all_->origin,
        .origin = name == "images" ? all_->origin
                                   : fmt::format("{} ({})", all_->origin,
                                                 name.ends_with("images") ? split : name),
        .recipe = recipe(),

        .element = {form.type < Type::f32 ? Element::Kind::natural : Element::Kind::real,
                    size_of(form.type)},
        .layout = canonical_layout(plan_.spatial_axes),
        .is_slow = true};
    array.more_files = [all = all_, samples, are_masks = name.ends_with("masks")] {
      std::vector<std::string> paths;
      for (Index i = samples.begin; i < samples.end; ++i)
        std::ranges::move(are_masks ? all->mask_paths(i) : all->paths(i),
                          std::back_inserter(paths));
      return paths;
    };
    Sizes sizes;
    for (const Extent& frame : slice(frames_, samples))
      sizes.add(shape_of(with_channels(frame, form.shape.channels), plan_.spatial_axes));
    array.take_sizes(std::move(sizes));
    array.read_by([=, outline = array](Range rows, const Sink& sink) {
      std::vector<std::byte> pixels;
      for (Index row = rows.begin; row < rows.end; ++row) {
        pixels.resize(outline.dims_of(row).size() * outline.element.size);
        read(samples.begin + row, pixels);
        sink(pixels);
      }
    });
    arrays.push_back(std::move(array));
  }

  std::shared_ptr<const Collection> all_;
  Preparation plan_;
  const std::vector<Extent>& frames_;
};

}  // namespace

PreparedPictures PreparedPictures::of(const Group& group, Collection collection,
                                      const ReadOptions& options, const ModelClues& model) {
  collection.broadcast(group);
  const std::vector<Finding> findings =
      inspect(group, collection, SampleFiles::of(options, model), options);
  PreparedPictures pictures;
  group.on_chief([&] {
    pictures.plan = Preparation::of(collection, findings, options, model);
    for (const Finding& finding : findings) {
      const Route route = pictures.plan.route_of(finding);
      pictures.frames.push_back(route.frame);
      if (route.turn != Turn{} || route.resampled != route.upright) ++pictures.changed_scans;
    }
  });
  pictures.all = std::make_shared<const Collection>(std::move(collection));
  pictures.plan = group.broadcast_value(pictures.plan);
  pictures.changed_scans = group.broadcast_value(pictures.changed_scans);
  group.broadcast(pictures.frames);
  return pictures;
}

OpenData PreparedPictures::arrays(const ReadOptions& options, const ModelClues& model) const {
  ReadOptions rest{.pixel_scale = options.pixel_scale,
                   .accepted = options.accepted,
                   .threshold = options.threshold,
                   .spacing = options.spacing,
                   .memo = options.memo,
                   .is_read_once = options.is_read_once,
                   .progress = options.progress};
  if (model.takes_crops) {
    std::tie(rest.size, rest.resize) =
        std::pair(options.size, options.resize ? options.resize : model.resize);
    if (rest.size.empty() && model.is_trained)
      rest.size.assign(model.input->begin(), model.input->end() - 1);
  }
  return {
      ArrayMaker(*this).arrays,
      rest,
      all->warnings,
      all->skipped,
      plan.drops_alpha,
      [collection = all, files = plan.files](const Group& group, const ReadingProgress& progress) {
        name_damage(group, *collection, files, progress);
      }};
}

}  // namespace covey
