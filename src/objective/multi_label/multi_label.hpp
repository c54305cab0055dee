#pragma once

#include "objective/objective.hpp"

namespace covey {

/// Labels that a sample or each of its pixels has or lacks, each whatever the others. A target is
/// their 0 and 1 as it is stored, the outputs are logits, and a prediction is their probabilities.
class MultiLabel final : public Objective {
 public:
  using Objective::Objective;

  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  Field random_targets(Index count, const Shape& input) const override;
  /// Each sample's rarest label.
  std::vector<Index> strata(const Dataset& data) const override;
  /// A pixel with any label is foreground.
  std::optional<Index> foreground(const Field& targets, Index row, double how_far) const override;

  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;
  std::vector<double> estimate(std::span<const double> outputs) const override;

  std::string answer(std::span<const float> prediction) const override;
  std::string csv_header() const override;
  std::string csv_cells(std::span<const float> prediction) const override;
  std::string csv_target_header() const override;
  std::string csv_target_cells(const Field& targets, Index row) const override;
  void store(const Predictions& predictions, Bundle& file) const override;
};

}  // namespace covey
