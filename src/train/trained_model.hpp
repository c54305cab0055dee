#pragma once

#include "train/evaluator.hpp"

namespace covey {

/// Which data to run a trained model on.
struct DataChoice {
  std::string path;
  std::string split;                  ///< empty for the first of `preferred` that the file has
  std::optional<double> pixel_scale;  ///< else the model's
  std::vector<std::string> preferred{"test", "val", "root", "train"};
};

/// A model from a run folder or a file, on a device. All its calls are collective.
class TrainedModel {
 public:
  TrainedModel(const Device& device, const std::string& run, Log& log);
  TrainedModel(const TrainedModel&) = delete;
  TrainedModel& operator=(const TrainedModel&) = delete;

  const Classes& classes() const { return description_.classes; }
  Network network() const;

  /// Loads data that fits the model, with its labels as the model's classes if they are wanted.
  Dataset load(const DataChoice& choice, bool with_labels, Log& log) const;

  /// `batch_size` is for all ranks together.
  Evaluator evaluator(const Dataset& data, Index batch_size) const;

 private:
  const Device& device_;
  Description description_;
  Model model_;
  std::optional<ParameterLayout> layout_;
  Buffer parameters_;
};

}  // namespace covey
