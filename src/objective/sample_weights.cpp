#include "objective/sample_weights.hpp"

#include <algorithm>

#include <cmath>
#include "base/error.hpp"
#include "base/text.hpp"
#include "objective/objective.hpp"

namespace covey {
namespace {

void check_shape(const Shape& shape, const Shape& sides, const std::string& origin) {
  if (shape.size() == 1 || shape == sides || shape == sides.with(1)) return;
  throw AgreedError(
      Status::usage,
      fmt::format(
          "{} has {} weights for each sample, but the loss takes one{}", origin, shape_text(shape),
          sides.rank() > 0
              ? fmt::format(", or one for each of the {} pixels of its targets", shape_text(sides))
              : ""));
}

}  // namespace

void check_weights(const Group& group, const Task& task, const Shape& input, const Field& weights,
                   const std::string& origin, bool are_all) {
  check_shape(weights.shape, task.output_shape(input).spatial(), origin);
  double largest = 0;
  check_rows(group, weights, [&](Index row, std::span<const double> values) {
    if (std::ranges::any_of(values, [](double weight) { return std::isnan(weight); }))
      refuse("{}: sample {} has a weight that is NaN or marked as missing", origin, row);
    const auto [least, most] = std::ranges::minmax(values);
    if (least < 0)
      refuse("{}: sample {} has the weight {}, but none may be negative", origin, row, least);
    largest = std::max(largest, most);
  });
  if (are_all && group.max(largest) == 0)
    throw AgreedError(Status::usage, fmt::format("the weights in {} are all 0", origin));
}

}  // namespace covey
