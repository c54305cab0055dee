#include "hdf5/reading.hpp"
#include "base/text.hpp"

#include <unistd.h>

#include <cerrno>

namespace covey {

HighFive::File open_hdf5(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) refuse("cannot read {}: {}", path, system_message(errno));
  const HighFive::SilenceHDF5 quiet;
  HighFive::FileAccessProps properties;
  properties.add(NoLocking{});
  try {
    return HighFive::File(path, HighFive::File::ReadOnly, properties);
  } catch (const HighFive::Exception& error) {
    refuse("{} is not an HDF5 file, or is cut short or damaged ({})", path, error.what());
  }
}

std::vector<std::string> read_strings(const HighFive::DataSet& dataset) {
  auto strings =
      dataset.reshapeMemSpace({dataset.getElementCount()}).read<std::vector<std::string>>();
  for (std::string& text : strings) text = unpadded(text);
  return strings;
}

}  // namespace covey
