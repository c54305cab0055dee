#pragma once

#include "data/classes.hpp"
#include "objective/objective.hpp"

namespace covey {

/// One class for each sample. A target is the class's index, the outputs are logits, and a
/// prediction is their probabilities.
class Classification final : public Objective {
 public:
  explicit Classification(Classes classes) : classes_(std::move(classes)) {}
  explicit Classification(const Legend& legend);

  Index outputs() const override { return classes_.count(); }
  Legend legend() const override;
  std::string summary() const override;
  void describe(Log& log) const override;

  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  Field random_targets(Index count) const override;

  Index stratum(const Field& targets, Index row) const override;
  void check_folds(const Field& targets, Index folds, Log& log) const override;

  std::unique_ptr<Loss> loss(double label_smoothing) const override;
  std::span<const ScoreKind> training_scores() const override;
  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;

  void predict(std::span<double> outputs) const override;
  std::string as_csv(const Predictions& predictions) const override;
  std::string as_hdf5(const Predictions& predictions) const override;

 private:
  Classes classes_;
};

inline std::span<std::int32_t> classes_in(const Field& targets) {
  return targets.values<std::int32_t>();
}

/// Turns logits into the logarithms of their probabilities.
void log_softmax(std::span<double> logits);

}  // namespace covey
