#pragma once

#include <string>

#include "base/arrays.hpp"

namespace covey {

/// The bytes of a NumPy file.
std::string encode_npy(const Array& array);
/// As uint8 if that holds all its labels, and otherwise as int64.
std::string encode_npy(const Mask& mask);

}  // namespace covey
