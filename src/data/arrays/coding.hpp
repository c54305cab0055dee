#pragma once

#include <functional>
#include <string>
#include <vector>

#include <optional>
#include "data/arrays/stored_array.hpp"

namespace covey {

/// Of an array in HDF5 or NetCDF. One that is not there has neither numbers nor text.
struct Attribute {
  static constexpr std::size_t kMostNumbers = 64;

  std::vector<double> numbers;
  bool is_wide = false;  ///< whether they are stored in more than 32 bits
  std::optional<std::string> text;
};
using Attributes = std::function<Attribute(const char* name)>;

/// The array of its true values, by the CF conventions that NetCDF follows. It has NaN for the
/// missing ones, and the type that xarray gives.
StoredArray with_true_values(StoredArray array, const Attributes& attributes);

}  // namespace covey
