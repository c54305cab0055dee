#pragma once

#include "data/arrays/stored_array.hpp"
#include "hdf5/reading.hpp"

namespace covey {

/// One data set of a file.
StoredArray open_hdf5_array(const HighFive::File& file, const std::string& name);

/// Whether one thread may read HDF5 while another writes a checkpoint.
bool can_read_hdf5_aside();

}  // namespace covey
