#pragma once

#include "data/read_options.hpp"
#include "formats/snapshot.hpp"

/// Choosing and loading the data that a trained model is run on.
namespace covey {

struct DataChoice {
  std::string path;
  std::string split;    ///< empty for the first of `preferred` that the file has
  ReadOptions reading;  ///< without a pixel scale, the model's holds
  std::vector<std::string> preferred{"test", "val", "root", "train"};
  TaskSettings task;  ///< only its losses, for a file of another framework's, which names none
  /// Whether the samples that a run trained on are wanted, where no split is named.
  bool takes_trained = false;
  /// These are what `as_in_run` adds.
  Provenance run;                 ///< the model's
  bool is_runs_file = false;      ///< whether the path is that of its training data
  bool inherits_weights = false;  ///< whose arrays the data may then lack

  /// Those to look for, in order.
  std::vector<std::string> splits() const { return split.empty() ? preferred : std::vector{split}; }
  /// For image files, which give a model its only input.
  ReadOptions reading_for(const InputDescription& input) const;
  /// Collective.
  FieldFiles open(const Group& group, const Description& model) const;
};

Options options_of(DataChoice& data);

/// Which fields of the samples are wanted.
enum class Wanted : std::uint8_t { inputs, inputs_and_targets };

/// A split without labels, such as a competition's test set, is passed over where they are needed.
std::string split_of(const FieldFiles& files, const DataChoice& choice, Wanted wanted);

/// Has the data read as a run read its own, as far as the choice leaves that open. Collective.
DataChoice as_in_run(const Group& group, const Provenance& run, DataChoice choice, Wanted wanted,
                     Log& log);

/// Refuses samples of a shape that the model does not take. Collective.
void require_fit(const Description& model, const std::vector<Shape>& shapes,
                 const std::string& path);

/// Brings the inputs into the range that the model was trained on, or refuses them. It only warns
/// if the user has given their scale. Collective.
void match_scale(const Group& group, const InputDescription& input, const ReadOptions& given,
                 Dataset& data);

/// Refuses data that does not fit the model. What a run held out of a file stands for its split
/// "val", and is what it is scored on in place of its training split. Collective.
SampleSet load_data(const Group& group, const Description& model, const DataChoice& choice,
                    Wanted wanted);

}  // namespace covey
