#pragma once

#include "hdf5/reading.hpp"

namespace covey {

/// Refuses a virtual data set in `file` whose sources are not all there. HDF5 itself would give a
/// fill value in their place, and say nothing.
void check_virtual_sources(const HighFive::DataSet& dataset, const std::string& file,
                           const std::string& origin);

}  // namespace covey
