#pragma once

#include "base/json.hpp"
#include "data/read_options.hpp"
#include "inference/evaluator.hpp"

namespace covey {

/// Which data to run a trained model on.
struct DataChoice {
  std::string path;
  std::string split;    ///< empty for the first of `preferred` that the file has
  ReadOptions reading;  ///< without a pixel scale, the model's holds
  std::vector<std::string> preferred{"test", "val", "root", "train"};

  /// Those to look for, in order.
  std::vector<std::string> splits() const { return split.empty() ? preferred : std::vector{split}; }
  ReadOptions reading_for(const Description& model) const;
};

Options options_of(DataChoice& data);

/// A trained model to run over data.
struct Inference {
  std::string run;
  DataChoice data;
  Index batch_size = 128;
};

/// All but `run`.
Options options_of(Inference& inference);

/// Adds the --images, --labels and --layout among a run's stored `settings` that the choice lacks,
/// if it is of that run's own images. Otherwise it warns that they are missing. Collective.
DataChoice as_in_run(const Group& group, const std::string& settings, DataChoice choice,
                     bool with_labels, Log& log);

/// Loads data that fits the model, with its labels as the model's classes if they are wanted.
/// Collective.
Dataset load_data(const Group& group, const Description& model, const DataChoice& choice,
                  bool with_labels);

/// Gives all ranks the chief's.
void broadcast(const Group& group, Description& description);

/// As the --json of `covey eval` gives it.
Json score_json(const Tally& score);

/// A model from a run folder or a file, on a device. All its calls are collective.
class TrainedModel {
 public:
  TrainedModel(const Device& device, const std::string& run, Log& log);
  TrainedModel(const TrainedModel&) = delete;
  TrainedModel& operator=(const TrainedModel&) = delete;

  const Classes& classes() const { return description_.classes; }
  const Description& description() const { return description_; }
  Network network() const;

  /// Calls as_in_run and load_data, and logs what it found.
  Dataset load(const DataChoice& choice, bool with_labels, Log& log) const;

  /// `batch_size` is for all ranks together.
  Evaluator evaluator(const Dataset& data, Index batch_size) const;

 private:
  const Device& device_;
  Description description_;
  std::string settings_;  ///< of its run
  Model model_;
  std::optional<ParameterLayout> layout_;
  Buffer parameters_;
};

/// The model and the data of an Inference, loaded and ready to evaluate. Collective.
struct LoadedInference {
  LoadedInference(const Device& device, const Inference& inference, bool with_labels, Log& log);

  TrainedModel model;
  Dataset data;
  Evaluator evaluator;
};

}  // namespace covey
