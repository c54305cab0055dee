#include "objective/classification/classification.hpp"

#include <numeric>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "objective/probabilities.hpp"
#include "objective/survey.hpp"

namespace covey {

Field Classification::read_targets(const Group& group, const DataFile& file,
                                   const std::string& split) const {
  if (task().is_soft && file.numbers(split).shape.size() > 1)
    return read_probabilities(group, file, split);
  Labels labels = file.labels(split);
  labels.ignored = task().ignored;
  Field targets;
  group.agree([&] {
    targets = Field::blank(std::ssize(labels.values), {}, Type::i32);
    std::ranges::copy(task().classes.indices_of(labels), targets.values<std::int32_t>().begin());
    targets.has_gaps = std::ranges::count(labels.values, Labels::kMissing) > 0;
  });
  return targets;
}

// A row of zeros is ignored, which NaN tells the loss.
Field Classification::read_probabilities(const Group& group, const DataFile& file,
                                         const std::string& split) const {
  const Field rows = as_rows(file, split, task().classes.count());
  const std::string origin = file.targets_origin(split);
  Field targets;
  group.agree([&] {
    targets = Field::blank(rows.count, rows.shape, Type::f32);
    auto next = targets.values<float>().begin();
    for (Index row = 0; row < rows.count; ++row) {
      const std::vector<double> shares = rows.numbers(row);
      const double sum = std::reduce(shares.begin(), shares.end());
      if (std::ranges::min(shares) < 0 || (sum != 0 && !std::isnan(sum) && !is_about_one(sum))) {
        refuse("{}: the row of sample {} is no probabilities that add up to 1", origin, row);
      }
      for (const double share : shares) *next++ = static_cast<float>(share / sum);
    }
  });
  return targets;
}

Field Classification::random_targets(Index count, const Shape& /*input*/) const {
  const Random random = Random(0, Purpose::noise).branch(0);
  const Field targets = Field::blank(count, {}, Type::i32);
  for (Index row = 0; std::int32_t& target : targets.values<std::int32_t>()) {
    target = static_cast<std::int32_t>(random.below(row++, task().classes.count()));
  }
  return targets;
}

Index Classification::class_of(const Field& targets, Index row) {
  if (targets.type == Type::i32) return targets.row(row).values<std::int32_t>()[0];
  const std::vector<double> shares = targets.numbers(row);
  return std::isnan(shares.front()) ? -1 : index_of_largest(shares);
}

std::vector<Index> Classification::strata(const Dataset& data) const {
  std::vector<Index> classes(data.size());
  for (Index sample = 0; Index& one : classes) one = class_of(data.targets, data.row(sample++));
  return classes;
}

void Classification::check_folds(const Field& targets, Index folds, Log& log) const {
  const Classes& classes = task().classes;
  std::vector<Index> counts(classes.count());
  for (Index row = 0; row < targets.count; ++row) {
    if (const Index target = class_of(targets, row); target >= 0) ++counts[target];
  }
  const auto rare = std::ranges::find_if(counts, [&](Index n) { return n > 0 && n < folds; });
  if (rare == counts.end()) return;
  log.warn(fmt::format("class {} has only {}, so some of the {} folds hold none of it",
                       classes.names[rare - counts.begin()], counted(*rare, "sample"), folds));
}

std::vector<double> Classification::estimate(std::span<const double> outputs) const {
  return class_probabilities(task(), outputs);
}

std::string Classification::answer(std::span<const float> prediction) const {
  const Index likeliest = index_of_largest(prediction);
  return fmt::format("{} ({:.1f}%)", task().classes.names[likeliest], 100 * prediction[likeliest]);
}

std::string Classification::csv_cells(std::span<const float> prediction) const {
  const Index likeliest = index_of_largest(prediction);
  return fmt::format("{},{:.6f}", csv_field(task().classes.names[likeliest]),
                     prediction[likeliest]);
}

std::string Classification::csv_target_cells(const Field& targets, Index row) const {
  const Index target = class_of(targets, row);
  return target < 0 ? "" : csv_field(task().classes.names[target]);
}

void Classification::store_targets(const Field& targets, Bundle& file) const {
  for (Index row = 0; row < targets.count; ++row) {
    const Index target = class_of(targets, row);
    file.integers["labels"].push_back(target < 0 ? task().ignored.value_or(-1)
                                                 : task().classes.labels[target]);
  }
}

}  // namespace covey
