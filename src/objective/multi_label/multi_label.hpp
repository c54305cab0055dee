#pragma once

#include "objective/objective.hpp"

namespace covey {

/// Labels that a sample or each of its pixels has or lacks, each whatever the others. A target is
/// their 0 and 1, or fractions, as it is stored. The outputs are logits, and a prediction is their
/// probabilities.
class MultiLabel final : public Objective {
 public:
  using Objective::Objective;

  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  Field random_targets(Index count, const Shape& input) const override;
  /// Each sample's rarest label.
  std::vector<Index> strata(const Dataset& data) const override;
  /// A pixel with any label is foreground.
  std::vector<Index> foreground_of(const Field& targets) const override;

  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;
  std::vector<double> estimate(std::span<const double> outputs) const override;

  std::string answer(std::span<const float> prediction) const override;
  std::string csv_header() const override;
  std::string csv_cells(std::span<const float> prediction) const override;
  std::string csv_target_header() const override;
  std::string csv_target_cells(const Field& targets, Index row) const override;
  std::string stored_name() const override { return "probabilities"; }
  void store_targets(const Field& targets, Bundle& file) const override;

  /// Whether a label counts as there, by its target or its probability.
  static bool is_there(double share) { return share > 0.5; }
  /// The same for a stored target, which may be the ignored one.
  static bool is_there(const Task& task, double target) {
    return is_there(target) && target != task.ignored;
  }
};

}  // namespace covey
