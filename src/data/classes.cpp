#include "data/classes.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

namespace {

/// Refuses labels without names that could as well be names, of other classes than they number.
void require_plain_numbers(const Labels& split, const std::map<std::string, std::int32_t>& named,
                           const std::vector<Index>& labels) {
  std::optional<Index> doubtful;
  for (const Index value : std::set(split.values.begin(), split.values.end())) {
    if (value == split.ignored || value == Labels::kMissing) continue;
    const auto found = named.find(std::to_string(value));
    if (found == named.end()) return;
    if (!doubtful && labels[found->second] != value) doubtful = value;
  }
  if (!doubtful) return;
  refuse(
      "{0}: the label {1} could mean the class with the number {1}, or the one with the name "
      "'{1}'. "
      "Give the data the model's class_names, or pack it with folders for all the classes",
      split.origin, *doubtful);
}

}  // namespace

Labels Labels::of_texts(std::string origin, const std::vector<std::string>& texts,
                        std::vector<std::string> names) {
  std::map<std::string, Index> places;
  for (Index i = 0; i < std::ssize(names); ++i) places.emplace(names[i], i);
  Labels labels{.origin = std::move(origin), .class_names = std::move(names), .are_text = true};
  for (const std::string& text : texts) {
    const auto found = places.find(text);
    if (found == places.end()) {
      refuse("{}: sample {} has the label '{}', which is not in class_names", labels.origin,
             labels.values.size(), text);
    }
    labels.values.push_back(found->second);
  }
  return labels;
}

Index Labels::place_of(Index sample, Index likely_first) const {
  const Index least = first.value_or(likely_first);
  const Index most = least + std::ssize(class_names) - 1;
  if (values[sample] < least || values[sample] > most) {
    refuse("{}: sample {} has the label {}, but class_names covers only {} to {}", origin, sample,
           values[sample], least, most);
  }
  return values[sample] - least;
}

bool Labels::is_ignored(Index sample) const {
  if (values[sample] == kMissing) return true;
  if (!ignored) return false;
  return are_text ? class_names[values[sample]] == std::to_string(*ignored)
                  : values[sample] == *ignored;
}

std::optional<std::vector<Index>> Labels::spelled_numbers() const {
  if (!are_text) return std::nullopt;
  std::vector<Index> numbers;
  for (const std::string& name : class_names) {
    const auto number = parse_number<Index>(name);
    if (!number || std::to_string(*number) != name) return std::nullopt;
    numbers.push_back(*number);
  }
  return std::ranges::is_sorted(numbers) ? std::optional(numbers) : std::nullopt;
}

std::vector<std::string> class_names_among(std::vector<std::string> texts) {
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  std::ranges::stable_sort(texts, {}, [](const std::string& text) {
    return parse_number<Index>(text).value_or(std::numeric_limits<Index>::max());
  });
  return texts;
}

void require_unlike_in_case(const std::vector<std::string>& names, std::string_view noun,
                            const std::string& origin, const Accepted& accepted) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    const auto [twin, is_new] = seen.emplace(caseless(name), name);
    if (!is_new)
      accepted.confirmed(Risk::labels,
                         fmt::format("{} has the {} '{}' and '{}', which differ only in letter "
                                     "case; if they are one, spell them alike",
                                     origin, noun, twin->second, name));
  }
}

Classes Classes::of(std::span<const Labels> splits) {
  Classes classes{.names = splits.front().class_names};
  if (classes.names.empty()) {
    std::set<Index> distinct;
    for (const Labels& split : splits) {
      const std::vector<Index> numbers = split.spelled_numbers().value_or(split.values);
      distinct.insert(numbers.begin(), numbers.end());
    }
    if (const auto ignored = splits.front().ignored) distinct.erase(*ignored);
    distinct.erase(Labels::kMissing);
    classes.labels.assign(distinct.begin(), distinct.end());
    for (const Index label : distinct) classes.names.push_back(std::to_string(label));
  } else if (auto numbers = splits.front().spelled_numbers()) {
    classes.labels = std::move(*numbers);
  } else {
    classes.labels.resize(classes.names.size());
    std::iota(classes.labels.begin(), classes.labels.end(), splits.front().first.value_or(0));
  }
  const Labels& first = splits.front();
  if (first.ignored && first.are_text && !first.spelled_numbers()) {
    refuse("{} has strings for labels, so --ignore-label {} is none of them", first.origin,
           *first.ignored);
  }
  const auto unwanted = std::ranges::find(classes.labels, first.ignored);
  if (unwanted != classes.labels.end()) {
    classes.names.erase(classes.names.begin() + (unwanted - classes.labels.begin()));
    classes.labels.erase(unwanted);
  }
  if (classes.count() < 2 || classes.count() > kMost) {
    refuse("{} has {}; a classifier needs from 2 to {}", splits.front().origin,
           counted(classes.count(), "class"), with_commas(kMost));
  }
  return classes;
}

bool Classes::are_named() const {
  return !std::ranges::equal(labels, names, {}, [](Index label) { return std::to_string(label); });
}

std::vector<std::int32_t> Classes::indices_of(const Labels& split) const {
  // Equal lists go by place, since ImageNet, for one, has two classes of the same name.
  const bool by_place = split.class_names == names;
  const bool by_name = !split.class_names.empty() && (are_named() || split.are_text);
  std::map<std::string, std::int32_t> named;
  std::map<Index, std::int32_t> numbered;
  for (std::int32_t i = 0; i < count(); ++i) {
    named.emplace(composed(names[i]), i);
    numbered.emplace(labels[i], i);
  }

  if (split.class_names.empty() && are_named()) require_plain_numbers(split, named, labels);

  std::vector<std::int32_t> indices;
  indices.reserve(split.values.size());
  const auto add = [&](const auto& known, const auto& label) {
    const auto found = known.find(label);
    if (found == known.end()) {
      refuse("{}: sample {} has the label {}, which is none of the model's classes ({})",
             split.origin, indices.size(), label, summary());
    }
    indices.push_back(found->second);
  };
  const Index likely_first = by_place && labels.front() == 1 ? 1 : 0;
  for (Index sample = 0; sample < std::ssize(split.values); ++sample) {
    if (split.is_ignored(sample)) {
      indices.push_back(-1);
      continue;
    }
    const Index place = split.class_names.empty() ? 0 : split.place_of(sample, likely_first);
    if (by_place) {
      indices.push_back(static_cast<std::int32_t>(place));
    } else {
      by_name ? add(named, split.class_names[place]) : add(numbered, split.values[sample]);
    }
  }
  return indices;
}

std::string Classes::summary() const {
  constexpr Index kShown = 10;
  const bool named = are_named();
  std::string text;
  for (Index i = 0; i < std::min(count(), kShown); ++i) {
    if (i > 0) text += ", ";
    text += named ? fmt::format("{}={}", labels[i], names[i]) : names[i];
  }
  return count() > kShown ? text + ", ..." : text;
}

}  // namespace covey
