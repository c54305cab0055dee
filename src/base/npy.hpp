#pragma once

#include <string>

#include "base/arrays.hpp"

namespace covey {

/// An array as NumPy's files hold it.
struct NumpyArray {
  explicit NumpyArray(const Array& array);
  /// As uint8 if that holds all its labels, and otherwise as int64.
  explicit NumpyArray(const Mask& mask);

  std::string_view type;  ///< NumPy's code, in this machine's byte order
  std::vector<std::size_t> dims;
  std::string bytes;
};

/// The bytes of a NumPy file.
std::string encode_npy(const NumpyArray& array);
/// One with a record for each place along the arrays' first axis, whose fields have these names.
std::string encode_npy(const std::vector<NumpyArray>& arrays,
                       const std::vector<std::string>& names);

}  // namespace covey
