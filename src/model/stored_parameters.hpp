#pragma once

#include <set>

#include "base/property.hpp"
#include "graph/parameter.hpp"

/// A layer's key `parameters`, which says how files name and arrange each of them.
namespace covey {

/// Applies one parameter's table, whose keys docs/models.md lists.
void read_storage(const Property& table, Parameter& parameter);

/// The names of a model's weights. In HDF5 a slash makes a group, so not all can go together.
class WeightNames {
 public:
  /// Adds the name and returns true, unless it is taken or no file could hold it.
  bool admit(const std::string& name);

 private:
  std::set<std::string> arrays_, groups_;
};

}  // namespace covey
