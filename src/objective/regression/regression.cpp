#include "objective/regression/regression.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include <cmath>
#include "base/random.hpp"
#include "base/text.hpp"

namespace covey {

Field Regression::read_targets(const Group& /*group*/, const DataFile& file,
                               const std::string& split) const {
  return as_outputs(file, split, task());
}

Field Regression::random_targets(Index count, const Shape& input) const {
  const Random random = Random(0, Purpose::noise).branch(0);
  const Field targets = Field::blank(count, task().output_shape(input), Type::f32);
  for (Index i = 0; float& value : targets.values<float>())
    value = static_cast<float>(random.uniform(i++));
  return targets;
}

// Finer strata would leave the seed nothing to choose.
std::vector<Index> Regression::strata(const Dataset& data) const {
  if (task().is_per_pixel()) return Objective::strata(data);
  std::vector<double> values(data.size());
  for (Index sample = 0; double& value : values)
    value = std::fmax(data.targets.numbers(data.row(sample++)).front(),
                      -HUGE_VAL);  // which NaN becomes
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<Index> tenths(values.size());
  std::ranges::transform(values, tenths.begin(), [&](double value) {
    return 10 * (std::ranges::lower_bound(sorted, value) - sorted.begin()) / data.size();
  });
  return tenths;
}

std::vector<double> Regression::estimate(std::span<const double> outputs) const {
  std::vector<double> values(outputs.begin(), outputs.end());
  const auto& [mean, deviation] = task().scaling;
  for (std::size_t i = 0; !mean.empty() && i < values.size(); ++i) {
    values[i] = values[i] * deviation[i % mean.size()] + mean[i % mean.size()];
  }
  return values;
}

std::string Regression::csv_header() const {
  if (task().is_per_pixel()) return "";
  return task().outputs() == 1 ? "prediction" : csv_headings("prediction_", task().classes.names);
}

std::string Regression::answer(std::span<const float> prediction) const {
  std::vector<std::string> values;
  values.reserve(prediction.size());
  for (std::size_t i = 0; i < prediction.size(); ++i) {
    values.push_back(fmt::format("{}{:.6g}",
                                 task().classes.are_named() ? task().classes.names[i] + ' ' : "",
                                 prediction[i]));
  }
  return some_of(values);
}

std::string Regression::csv_cells(std::span<const float> prediction) const {
  return fmt::format("{}", fmt::join(prediction, ","));
}

std::string Regression::csv_target_header() const {
  return task().outputs() == 1 ? "target" : csv_headings("target_", task().classes.names);
}

std::string Regression::csv_target_cells(const Field& targets, Index row) const {
  const std::vector<double> values = targets.numbers(row);
  if (targets.type != Type::f32) return fmt::format("{}", fmt::join(values, ","));
  return csv_cells(std::vector<float>(values.begin(), values.end()));  // without false digits
}

void Regression::store_targets(const Field& targets, Bundle& file) const {
  if (!task().is_per_pixel()) file.arrays["targets"] = array_of(targets);
}

}  // namespace covey
