#pragma once

#include <functional>
#include <highfive/H5File.hpp>
#include <string>
#include <vector>

#include "base/arrays.hpp"

/// Writing HDF5 so that every byte of it is under one of HDF5's checksums.
namespace covey {

/// A property of what is created, which keeps the time out of it: equal contents are equal bytes.
struct Timeless {
  void apply(hid_t creation) const { H5Pset_obj_track_times(creation, false); }
};

/// The bytes of a file that `fill` has written in memory.
std::string hdf5_image(const std::function<void(HighFive::File&)>& fill);

void write_array(HighFive::Group group, const std::string& name, const Array& array);
void write_doubles(HighFive::Group group, const std::string& name,
                   const std::vector<std::size_t>& dims, const std::vector<double>& values);
/// As a list, or as a table if they have so many `columns`.
void write_integers(HighFive::Group group, const std::string& name,
                    const std::vector<std::int64_t>& values, std::size_t columns = 0);
void write_strings(HighFive::Group group, const std::string& name,
                   const std::vector<std::string>& texts);
void write_text_attribute(HighFive::Group group, const std::string& name, const std::string& text);

}  // namespace covey
