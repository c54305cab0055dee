#include "objective/multi_label/multi_label.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/random.hpp"
#include "objective/probabilities.hpp"

namespace covey {

Field MultiLabel::read_targets(const Group& group, const DataFile& file,
                               const std::string& split) const {
  const Field rows = as_outputs(file, split, task());
  const std::string origin = file.targets_origin(split);
  check_rows(group, rows, [&](Index row, std::span<const double> values) {
    for (const double value : values) {
      const bool fits = task().is_soft ? value >= 0 && value <= 1 : value == 0 || value == 1;
      if (fits || task().leaves_out(value)) continue;
      refuse("{}: sample {} has the label {}, but each must be {}", origin, row, value,
             task().is_soft ? "from 0 to 1" : "0 or 1");
    }
  });
  return rows;
}

Field MultiLabel::random_targets(Index count, const Shape& input) const {
  const Random random = Random(0, Purpose::noise).branch(0);
  const Field targets = Field::blank(count, task().output_shape(input), Type::u8);
  for (Index i = 0; std::uint8_t& bit : targets.values<std::uint8_t>()) bit = random.below(i++, 2);
  return targets;
}

std::vector<Index> MultiLabel::strata(const Dataset& data) const {
  if (task().is_per_pixel()) return Objective::strata(data);
  const auto for_each_one = [&](const auto& visit) {
    for (Index sample = 0; sample < data.size(); ++sample) {
      const std::vector<double> bits = data.targets.numbers(data.row(sample));
      for (Index label = 0; label < std::ssize(bits); ++label) {
        if (is_there(task(), bits[label])) visit(sample, label);
      }
    }
  };
  std::vector<Index> counts(task().outputs()), rarest(data.size(), -1);
  for_each_one([&](Index /*sample*/, Index label) { ++counts[label]; });
  for_each_one([&](Index sample, Index label) {
    if (rarest[sample] < 0 || counts[label] < counts[rarest[sample]]) rarest[sample] = label;
  });
  return rarest;
}

std::vector<Index> MultiLabel::foreground_of(const Field& targets) const {
  std::vector<Index> pixels;
  for (Index i = 0; const double bit : targets.numbers(0)) {
    if (is_there(task(), bit)) pixels.push_back(i / task().outputs());
    ++i;
  }
  return pixels;
}

std::vector<double> MultiLabel::estimate(std::span<const double> outputs) const {
  std::vector<double> probabilities(outputs.size());
  std::ranges::transform(outputs, probabilities.begin(), sigmoid);
  return probabilities;
}

std::string MultiLabel::csv_header() const {
  return task().is_per_pixel() ? "" : csv_headings("probability_", task().classes.names);
}

std::string MultiLabel::answer(std::span<const float> prediction) const {
  std::vector<std::string> present;
  for (std::size_t i = 0; i < prediction.size(); ++i) {
    if (prediction[i] > 0.5)
      present.push_back(fmt::format("{} ({:.1f}%)", task().classes.names[i], 100 * prediction[i]));
  }
  return present.empty() ? "none of the labels" : some_of(present);
}

std::string MultiLabel::csv_cells(std::span<const float> prediction) const {
  return fmt::format("{:.6f}", fmt::join(prediction, ","));
}

std::string MultiLabel::csv_target_header() const {
  return csv_headings("label_", task().classes.names);
}

std::string MultiLabel::csv_target_cells(const Field& targets, Index row) const {
  return fmt::format("{}", fmt::join(targets.numbers(row), ","));
}

void MultiLabel::store_targets(const Field& targets, Bundle& file) const {
  if (!task().is_per_pixel()) file.arrays["labels"] = array_of(targets);
}

}  // namespace covey
