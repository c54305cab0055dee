#pragma once

#include <string>

#include "base/arrays.hpp"
#include "formats/origin.hpp"

namespace covey {

/// Weights for a run to start from.
struct Weights {
  std::string file;
  NamedArrays arrays;
  Origin origin;
  bool may_have_more = false;  ///< a part of them may be used
};

/// Reads a safetensors file, a model to import, or the /weights of an HDF5 file, which are told by
/// their contents.
Weights read_weights(const std::string& file);

}  // namespace covey
