#include "data/collections/picture_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>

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
  ArrayMaker(std::shared_ptr<const Collection> collection, const Preparation& plan)
      : all_(std::move(collection)), plan_(plan) {
    for (Range split; split.end < all_->size(); add_split(split)) {
      split.begin = split.end;
      while (split.end < all_->size() && all_->splits[split.end] == all_->splits[split.begin])
        ++split.end;
    }
    if (plan.resize) add_texts(kResizeName, {std::string(name_of(*plan.resize, kResizeNames))});
    if (plan.padding)
      arrays.push_back(
          array_of_numbers(kPaddingName, all_->origin, {static_cast<double>(*plan.padding)}, {1}));
  }

  std::vector<StoredArray> arrays;

 private:
  void add_split(Range samples) {
    const Collection& all = *all_;
    const std::string& split = all.splits[samples.begin];
    const auto name = [&](const std::string& word) { return canonical(split, word); };
    add_pictures(name("images"), samples, plan_.form,
                 [all = all_, plan = plan_](Index sample, std::span<std::byte> pixels) {
                   plan.read_image(all->path(sample), pixels);
                 });
    add_texts(name("files"), slice(all.names, samples));
    if (all.has_mask(samples.begin)) {
      add_pictures(name("masks"), samples, plan_.mask,
                   [all = all_, plan = plan_](Index sample, std::span<std::byte> pixels) {
                     plan.read_mask(all->masks[sample], pixels);
                   });
    }
    if (!all.labels.empty() && !all.labels[samples.begin].empty())
      add_texts(name("labels"), slice(all.labels, samples));
    if (!all.values.empty()) add_values();
    if (!all.groups.empty()) add_texts(name(kGroupsName), slice(all.groups, samples));
  }

  /// Only tables have them, and those have one split. A column of whole numbers holds labels.
  void add_values() {
    std::vector<std::size_t> dims{all_->names.size()};
    if (all_->columns.size() > 1) dims.push_back(all_->columns.size());
    arrays.push_back(array_of_numbers("labels", all_->origin, all_->values, dims));
    if (dims.size() > 1 || arrays.back().element.kind == Element::Kind::real)
      add_texts("class_names", all_->columns);
  }

  void add_texts(const std::string& name, std::vector<std::string> texts) {
    arrays.push_back(array_of_texts(name, all_->origin, std::move(texts)));
  }

  void add_pictures(const std::string& name, Range samples, const ImageForm& form,
                    const std::function<void(Index, std::span<std::byte>)>& read) {
    const Shape shape = shape_of(form.shape, plan_.spatial_axes);
    const std::string& split = all_->splits[samples.begin];
    StoredArray array{
        .name = name,
        .file = all_->origin,
        .origin = name == "images" ? all_->origin
                                   : fmt::format("{} ({})", all_->origin,
                                                 name.ends_with("images") ? split : name),
        .recipe = std::string(name_of(plan_.resize.value_or(Resize::stretch), kResizeNames)),
        .dims = {static_cast<std::size_t>(samples.size())},
        .element = {form.type < Type::f32 ? Element::Kind::natural : Element::Kind::real,
                    size_of(form.type)},
        .layout = canonical_layout(plan_.spatial_axes),
        .is_slow = true};
    array.more_files = [all = all_, samples, are_masks = name.ends_with("masks")] {
      std::vector<std::string> paths;
      for (Index i = samples.begin; i < samples.end; ++i)
        paths.push_back(are_masks ? all->masks[i] : all->path(i));
      return paths;
    };
    array.dims.insert(array.dims.end(), shape.begin(), shape.end());
    array.read_by([=](Range rows, const Sink& sink) {
      std::vector<std::byte> pixels(form.bytes());
      for (Index row = rows.begin; row < rows.end; ++row) {
        read(samples.begin + row, pixels);
        sink(pixels);
      }
    });
    arrays.push_back(std::move(array));
  }

  std::shared_ptr<const Collection> all_;
  Preparation plan_;
};

}  // namespace

OpenData open_pictures(const Group& group, Collection collection, const ReadOptions& options,
                       const ModelClues& model) {
  collection.broadcast(group);
  const std::vector<Finding> findings = inspect(group, collection, options);
  Preparation plan;
  group.on_chief([&] { plan = Preparation::of(collection, findings, options, model); });
  return arrays_of(std::move(collection), group.broadcast_value(plan), options);
}

OpenData arrays_of(Collection collection, const Preparation& preparation,
                   const ReadOptions& options) {
  const auto all = std::make_shared<const Collection>(std::move(collection));
  return {ArrayMaker(all, preparation).arrays,
          {.pixel_scale = options.pixel_scale,
           .accepted = options.accepted,
           .memo = options.memo,
           .progress = options.progress},
          all->warnings,
          all->skipped,
          preparation.drops_alpha,
          [all](const Group& group, const ReadingProgress& progress) {
            name_damage(group, *all, progress);
          }};
}

}  // namespace covey
