#pragma once

#include <highfive/H5File.hpp>
#include <string>

#include "base/error.hpp"

namespace covey {

/// Opens a file to read, without the lock that many cluster file systems refuse.
HighFive::File open_hdf5(const std::string& path);

/// Returns `read()`, and turns HDF5's failures into a refusal that names the file.
template <class Read>
auto reading_hdf5(const std::string& path, const Read& read) {
  const HighFive::SilenceHDF5 quiet;
  try {
    return read();
  } catch (const HighFive::Exception& error) {
    refuse("{} is damaged or not as expected: {}", path, error.what());
  }
}

/// A one-dimensional data set of fixed or variable strings.
std::vector<std::string> read_strings(const HighFive::DataSet& dataset);

}  // namespace covey
