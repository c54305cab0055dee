#pragma once

#include <vector>

#include "data/arrays/stored_array.hpp"

namespace covey {

/// What the stored numbers of an array stand for, by the CF conventions that NetCDF follows.
struct Coding {
  double scale = 1, offset = 0;
  std::vector<double> missing;  ///< the stored numbers that mean no value
  bool is_single = true;        ///< whether the scale and the offset are float32
};

/// The array of its true values, with NaN for the missing ones. Its type is the one that xarray
/// gives.
StoredArray decoded(StoredArray array, Coding coding);

}  // namespace covey
