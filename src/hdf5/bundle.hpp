#pragma once

#include "base/arrays.hpp"
#include "base/index.hpp"

namespace covey {

/// A float64 array in C order. With no dims it is a single number.
struct Numbers {
  std::vector<std::size_t> dims;
  std::vector<double> values;

  static Numbers single(double value) { return {{}, {value}}; }
  static Numbers list(const std::vector<double>& values) { return {{values.size()}, values}; }
};

/// The contents of an HDF5 file: attributes, and then data sets by their type. A slash in the name
/// of one puts it into a group.
struct Bundle {
  std::map<std::string, std::string> texts;
  std::map<std::string, Index> counts;

  std::map<std::string, Numbers> numbers;
  NamedArrays arrays;
  std::map<std::string, std::vector<Index>> integers;
  std::map<std::string, std::vector<std::string>> strings;

  /// Empty if there are no such numbers.
  std::vector<double> values(const std::string& name) const;

  /// Adds the data sets of `more`, with `prefix` before their names.
  void add(const std::string& prefix, Bundle more);
  /// The data sets whose names begin with `prefix`, without that.
  Bundle within(const std::string& prefix) const;
};

/// The bytes of the file. Empty data sets are left out.
std::string encode_bundle(const Bundle& bundle);
/// Writes those atomically.
void write_bundle(const std::string& path, const Bundle& bundle);
Bundle read_bundle(const std::string& path);

/// One text attribute, or nothing if `path` is not an HDF5 file that has it.
std::string peek_text(const std::string& path, const std::string& name);

}  // namespace covey
