#pragma once

#include "formats/imported_model.hpp"
#include "formats/onnx/file.hpp"

namespace covey::from_onnx {

/// The model that computes the first output of the file at `path`.
ImportedModel translate(File file, const std::string& path, const GivenSamples& samples = {});

}  // namespace covey::from_onnx
