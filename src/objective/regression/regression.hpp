#pragma once

#include "objective/objective.hpp"

namespace covey {

/// Numbers for each sample, or for each of its pixels. Targets stay as they are stored. Outputs may
/// be standardised, but predictions and scores are in the user's units.
class Regression : public Objective {
 public:
  using Objective::Objective;

  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  Field random_targets(Index count, const Shape& input) const override;
  /// The tenths by the first value. Maps are all alike.
  std::vector<Index> strata(const Dataset& data) const override;

  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;
  std::vector<double> estimate(std::span<const double> outputs) const override;

  std::string answer(std::span<const float> prediction) const override;
  std::string csv_header() const override;
  std::string csv_cells(std::span<const float> prediction) const override;
  std::string csv_target_header() const override;
  std::string csv_target_cells(const Field& targets, Index row) const override;
  std::string stored_name() const override { return "values"; }
  void store_targets(const Field& targets, Bundle& file) const override;
};

}  // namespace covey
