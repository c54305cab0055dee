#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

namespace covey {

/// One array of a NumPy file, with a row for each sample.
struct NumpyColumn {
  std::string name;
  std::string_view type;  ///< NumPy's code, in this machine's byte order
  Shape row;
};

/// What comes before the values. Several columns make a record of each row.
std::string npy_header(const std::vector<NumpyColumn>& columns, Index rows);

}  // namespace covey
