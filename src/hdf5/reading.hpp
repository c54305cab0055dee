#pragma once

#include <highfive/H5File.hpp>
#include <string>

#include "base/error.hpp"

namespace covey {

/// A property of access: without the lock that many cluster file systems refuse.
struct NoLocking {
  void apply(hid_t access) const { H5Pset_file_locking(access, false, true); }
};

/// Opens a file to read, without that lock.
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

/// All the values of a data set of fixed or variable strings.
std::vector<std::string> read_strings(const HighFive::DataSet& dataset);

}  // namespace covey
