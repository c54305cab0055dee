#pragma once

#include <highfive/H5File.hpp>

#include "hdf5/bundle.hpp"

/// A bundle's data sets, at the root of a file that holds other things too.
namespace covey {

void write_data_sets(HighFive::Group root, const Bundle& bundle);
/// It passes over the groups within.
Bundle read_data_sets(const HighFive::Group& group);

}  // namespace covey
