#pragma once

#include <optional>

#include "base/arrays.hpp"
#include "hdf5/reading.hpp"

namespace covey::keras {

/// Reads arrays from an untrusted HDF5 file. It follows no link to another file, loads no filter,
/// and believes no size that the file is too small for.
class VariableFile {
 public:
  explicit VariableFile(HighFive::File file);

  /// Whether it is there, within this file.
  bool has(const std::string& path) const;
  std::optional<HighFive::Group> group(const std::string& path) const;
  Array read(const std::string& path);

 private:
  HighFive::File file_;
  double unread_bytes_;
};

}  // namespace covey::keras
