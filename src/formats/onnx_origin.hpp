#pragma once

#include "formats/safetensors.hpp"
#include "model/model_file.hpp"
#include "objective/task.hpp"

namespace covey {

/// What a model keeps of the ONNX file that it came from, as its `original`.
struct OnnxOrigin {
  Metadata metadata;   ///< if Covey wrote the file
  std::string misfit;  ///< why its weights no longer fit their PyTorch module, if they do not

  /// Empty for any other model.
  static OnnxOrigin of(const ModelFile& file);
  std::string text() const;
};

/// The task's legend, with each list as JSON.
Metadata metadata_of(const Task& task);
/// The task that an output of one of Covey's own exports was trained for.
std::optional<Task> exported_task(const ModelFile& file, std::size_t output);

}  // namespace covey
