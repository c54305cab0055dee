#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/field.hpp"

namespace covey {

class Log;

/// Samples to train or score on: some or all of the rows of their fields.
struct Dataset {
  std::string name;                 ///< for the log: "train", "test", ...
  Field inputs;                     ///< in their stored type, held once per node
  Field targets;                    ///< as an objective reads them, if they are known
  std::vector<std::string> files;   ///< each row's, on the chief, where they are of use
  std::vector<std::string> doubts;  ///< warnings that they may not have been read as was meant
  std::vector<Index> groups;        ///< each row's, where those must not be parted
  std::vector<Index> subset;        ///< the rows that belong to it; empty if all do

  Index size() const { return subset.empty() ? inputs.count : std::ssize(subset); }
  Index row(Index sample) const { return subset.empty() ? sample : subset[sample]; }
};

/// Parts the samples that are `held` from the rest. Returns the rest first.
std::pair<Dataset, Dataset> hold_out(const Dataset& data, const std::function<bool(Index)>& held);

/// Recognises the same samples wherever their file has moved, from all targets and some inputs.
std::string fingerprint(const Dataset& data);

void warn_of_doubts(const Dataset& data, Log& log);

/// Seeded noise as the inputs for these targets, for benchmarks.
Dataset random_dataset(const Shape& shape, const Field& targets);

}  // namespace covey
