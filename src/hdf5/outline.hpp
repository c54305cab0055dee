#pragma once

#include <functional>
#include <highfive/highfive.hpp>
#include <string>
#include <vector>

#include "base/partial_file.hpp"

namespace covey {

/// HDF5 files whose large arrays need not fit in memory. HDF5 only sets room aside for those.

/// Begins the file with what `fill` writes.
void write_outline(const PartialFile& file, const std::function<void(HighFive::File&)>& fill);

/// Returns where in the file the array's values go.
std::size_t set_aside(HighFive::Group group, const std::string& name,
                      const std::vector<std::size_t>& dims, const HighFive::DataType& type);

HighFive::Group make_group(HighFive::File& file, const std::string& name);

}  // namespace covey
