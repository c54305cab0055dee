#pragma once

#include "formats/onnx/file.hpp"

namespace covey::from_onnx {

/// After a global pool of an image that lay with its channels last, PyTorch changes the strides of
/// the sides of 1. That moves nothing, but its exporter writes it as a Loop and a Gather over the
/// whole batch. This makes each such Gather an Identity, which leaves the rest unused.
void drop_restriding(File& file);

}  // namespace covey::from_onnx
