#pragma once

#include <string>

#include "model/model.hpp"

namespace covey {

/// The key of the model file's text in the metadata of an export.
inline constexpr const char* kModelKey = "covey_model";

/// What `export_model` wrote.
struct Exported {
  std::string source;  ///< the model or checkpoint file
  std::string format;  ///< "onnx" or "safetensors"
  Model model;
  Index step = 0;
  std::size_t bytes = 0;
};

/// Writes the model of a run folder or a file to `path`, in the format that its ending names.
Exported export_model(const std::string& run, const std::string& path);

}  // namespace covey
