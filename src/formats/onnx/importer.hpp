#pragma once

#include "formats/imported_model.hpp"

namespace covey {

/// Whether the file begins as an ONNX model does.
bool is_onnx(const std::string& path);
ImportedModel import_onnx(const std::string& path, const GivenSamples& samples = {});

}  // namespace covey
