#pragma once

#include "hdf5/reading.hpp"

namespace covey {

/// The files that a virtual data set in `file` is made of. Refuses one whose sources are not all
/// there, where HDF5 itself would give a fill value and say nothing.
std::vector<std::string> virtual_sources(const HighFive::DataSet& dataset, const std::string& file,
                                         const std::string& origin);

}  // namespace covey
