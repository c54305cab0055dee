#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace covey {

/// A float32 array in C order, as files hold it.
struct Array {
  std::vector<std::size_t> dims;
  std::vector<float> values;
};

using NamedArrays = std::map<std::string, Array>;

}  // namespace covey
