#include "data/source.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "data/stored_labels.hpp"

namespace covey {

Source::Source(std::string path, std::vector<StoredArray> arrays, ReadOptions options,
               ModelClues model)
    : path_(std::move(path)),
      arrays_(std::move(arrays)),
      options_(std::move(options)),
      model_(model),
      splits_(find_splits(path_, arrays_, options_)) {}

std::vector<std::string> Source::splits() const {
  std::vector<std::string> names;
  names.reserve(splits_.size());
  for (const SplitArrays& split : splits_) names.push_back(split.name);
  return names;
}

StoredImages Source::images(const std::string& split) const {
  const SplitArrays& found = arrays_of(split);
  found.images->check();
  const Element& element = found.images->element;
  const LayoutClues clues{options_.layout, found.labels, model_, found.is_canonical()};
  return {
      *found.images, found.labels, find_layout(*found.images, clues),
      pixel_type(element, options_.pixel_scale || (options_.is_standardized && element.size == 2))};
}

std::optional<StoredImages> Source::targets(const std::string& split) const {
  const StoredArray& array = *target_array(split);
  const Layout inputs = images(split).layout();
  array.check();
  if (array.element.kind == Element::Kind::text) return std::nullopt;
  if (!array.element.is_number()) refuse("{}: labels must be numbers or strings", array.origin);
  std::optional<Layout> layout = layout_of_rows(array, inputs.count());
  if (!layout) layout = layout_of_maps(array, inputs);
  if (!layout || layout->shape().size() > Layout::kMostValues) {
    refuse_misfit(array, inputs.count(), inputs.shape());
  }
  // Labels may be too large for a float, as those of brain atlases are.
  const bool is_wide = array.element.kind != Element::Kind::real && array.element.size >= 4;
  const bool is_flag = array.element.kind == Element::Kind::boolean;
  const Type type = is_wide ? Type::f64 : is_flag ? Type::u8 : pixel_type(array.element, true);
  return StoredImages(array, nullptr, *layout, type);
}

std::vector<std::string> Source::class_names(const std::string& split) const {
  const StoredArray* names = arrays_of(split).class_names;
  return names != nullptr ? read_class_names(*names) : std::vector<std::string>();
}

std::vector<Index> Source::groups(const std::string& split, const std::string& array) const {
  return read_groups(array_called(path_, arrays_, split, "groups", array), images(split).count());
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
