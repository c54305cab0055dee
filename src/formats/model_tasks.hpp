#pragma once

#include "formats/description.hpp"

/// Which tasks the outputs of a model have.
namespace covey {

/// One split of some files.
struct FieldSplit {
  const FieldFiles& files;
  std::string name;

  Split lead() const { return {files.lead(), name}; }
};

/// Those that suit this data, where the model has the description's inputs. One of Covey's own
/// exports goes on as it was trained, where the targets are alike. Collective.
Outputs infer_outputs(const Group& group, const Description& description, const FieldSplit& train,
                      const std::optional<FieldSplit>& validation, const TaskSettings& settings);

/// What is assumed where there is a network but no data.
Description assumed_description(const ModelFile& model, const Graph& graph,
                                const TaskSettings& settings);

/// What an imported model's file asks of its tasks.
TaskSettings compiled_settings(const ModelFile& model);
/// What an imported model says of itself, without data.
Description assumed_description(const ModelFile& model);

}  // namespace covey
