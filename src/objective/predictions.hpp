#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/write_guard.hpp"
#include "objective/outputs.hpp"

namespace covey {

/// What a model makes of one sample: for each trained output, the values from Objective::decide.
using Prediction = std::vector<std::vector<float>>;

/// What is known of some samples before they are predicted.
struct PredictedSamples {
  Index count = 0;
  /// Of the prediction of a trained output.
  std::function<Shape(std::size_t output, Index sample)> shape_of;
  std::vector<std::string> files;  ///< each sample's, if they are known
  std::vector<Index> rows;         ///< of the samples in their split, unless they are all of it
  std::vector<Field> targets;      ///< for cross-validation, as are the folds that held them out
  std::vector<Index> folds;
};

/// A .csv, .h5 or .npy file, which is written as the predictions come and appears once it is whole.
class PredictionFile {
 public:
  static std::unique_ptr<PredictionFile> open(const std::string& path, const Outputs& outputs,
                                              PredictedSamples samples);
  virtual ~PredictionFile() = default;

  /// In any order, though a table holds those back that come early.
  virtual void put(Index sample, const Prediction& prediction) = 0;
  virtual void commit() = 0;
};

/// Also refuses a path with none of the three endings. An .npy of maps that differ in size has a
/// file of their shapes beside it.
void claim_predictions(WriteGuard& guard, const std::string& path, bool may_be_uneven = false);

/// Refuses a .csv for predictions that fit no table.
void check_predictions_kind(const std::string& path, const Outputs& outputs);
bool fit_a_table(const Outputs& outputs);

}  // namespace covey
