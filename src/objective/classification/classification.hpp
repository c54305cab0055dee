#pragma once

#include "objective/objective.hpp"

namespace covey {

/// One class for each sample. A target is the class's index, or -1 if it is ignored, or else the
/// probabilities of all classes. The outputs are logits, and a prediction is their probabilities.
class Classification final : public Objective {
 public:
  using Objective::Objective;

  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  Field random_targets(Index count, const Shape& input) const override;

  std::vector<Index> strata(const Dataset& data) const override;
  void check_folds(const Field& targets, Index folds, Log& log) const override;

  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;

  std::vector<double> estimate(std::span<const double> outputs) const override;
  Shape prediction_shape(const Shape& /*input*/) const override {
    return Shape{task().classes.count()};
  }

  std::string answer(std::span<const float> prediction) const override;
  std::string csv_header() const override { return "prediction,probability"; }
  std::string csv_cells(std::span<const float> prediction) const override;
  std::string csv_target_header() const override { return "label"; }
  std::string csv_target_cells(const Field& targets, Index row) const override;
  std::string stored_name() const override { return "probabilities"; }
  void store_targets(const Field& targets, Bundle& file) const override;

  /// The likeliest, and -1 if the row is ignored.
  static Index class_of(const Field& targets, Index row);

 private:
  Field read_probabilities(const Group& group, const DataFile& file,
                           const std::string& split) const;
};

}  // namespace covey
