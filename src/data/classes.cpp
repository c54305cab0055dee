#include "data/classes.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

Classes Classes::of(std::span<const Labels> splits) {
  Classes classes{.names = splits.front().class_names};
  if (classes.names.empty()) {
    std::set<Index> distinct;
    for (const Labels& split : splits) distinct.insert(split.values.begin(), split.values.end());
    classes.labels.assign(distinct.begin(), distinct.end());
    for (const Index label : distinct) classes.names.push_back(std::to_string(label));
  } else {
    classes.labels.resize(classes.names.size());
    std::iota(classes.labels.begin(), classes.labels.end(), 0);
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
  // Equal lists go by number, since ImageNet, for one, has two classes of the same name.
  const bool by_name = !split.class_names.empty() && are_named() && split.class_names != names;
  std::map<std::string, std::int32_t> named;
  std::map<Index, std::int32_t> numbered;
  for (std::int32_t i = 0; i < count(); ++i) {
    named.emplace(names[i], i);
    numbered.emplace(labels[i], i);
  }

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
  for (const Index label : split.values) {
    const Index limit = std::ssize(split.class_names);
    if (limit > 0 && (label < 0 || label >= limit)) {
      refuse("{}: sample {} has the label {}, but class_names covers only 0 to {}", split.origin,
             indices.size(), label, limit - 1);
    }
    by_name ? add(named, split.class_names[label]) : add(numbered, label);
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
