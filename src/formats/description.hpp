#pragma once

#include "formats/input_description.hpp"
#include "model/model_file.hpp"
#include "objective/outputs.hpp"

namespace covey {

/// What it takes to use a set of weights.
struct Description {
  ModelFile model;
  std::vector<InputDescription> inputs;
  Outputs outputs;

  /// See `leading_input`.
  std::size_t leading() const;
  const InputDescription& lead() const { return inputs[leading()]; }
  /// Whether an input is rows of numbers beside others, to which no option for pixels applies.
  bool is_side_table(std::size_t input) const {
    return inputs.size() > 1 && inputs[input].shape.pixels() == 1;
  }
  /// "32x32x3", or "32x32x3 as image and 12 as table".
  std::string inputs_text() const;
  /// Whether samples of other sizes are covered with windows. They are where a model was trained on
  /// patches, or makes maps of scans that it resamples.
  bool takes_any_size() const;
  /// The samples as its network takes them whole, or covers them.
  SampleSet as_taken(const SampleSet& data) const;
  /// Whether it can be run on one input of samples with these shapes.
  bool takes(const std::vector<Shape>& shapes, std::size_t input) const;
  /// Whether data that was read for the other means the same to this.
  bool reads_as(const Description& other) const;

  /// For opening more data as the training data was.
  std::vector<FieldFiles::Input> inputs_to_read() const;
  /// Refuses a model that does not suit the tasks. Layers that lead to no trained output are
  /// frozen.
  Graph graph() const;

  /// Without a loss of its own, and the inputs that only that reads. Refuses a model that has
  /// nothing else.
  Description for_predicting() const;
  static constexpr const char* kNoPredictions =
      "the model gives only its loss, and has no output with the role prediction. Its weights can "
      "be exported as .safetensors";

  /// All but the model, as the data sets of a saved model.
  Bundle stored() const;
  static Description from(ModelFile model, const Bundle& stored, const std::string& origin);
};

/// Gives all ranks the chief's.
void broadcast(const Group& group, ModelFile& file);
void broadcast(const Group& group, Description& description);

}  // namespace covey
