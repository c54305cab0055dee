#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "objective/task.hpp"

namespace covey {

inline double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

/// Those of the task's classes, for each pixel of the outputs.
inline std::vector<double> class_probabilities(const Task& task, std::span<const double> outputs) {
  std::vector<double> all;
  const std::size_t width = task.outputs();
  all.reserve(outputs.size() / width * task.classes.count());
  for (; !outputs.empty(); outputs = outputs.subspan(width)) {
    if (width == 1) {
      all.insert(all.end(), {sigmoid(-outputs[0]), sigmoid(outputs[0])});
      continue;
    }
    const double largest = std::ranges::max(outputs.first(width));
    double total = 0;
    for (const double logit : outputs.first(width))
      total += all.emplace_back(std::exp(logit - largest));
    for (double& odds : std::span(all).last(width)) odds /= total;
  }
  return all;
}

/// The first, if there are several.
template <class Values>
Index index_of_largest(const Values& values) {
  return std::ranges::max_element(values) - values.begin();
}

}  // namespace covey
