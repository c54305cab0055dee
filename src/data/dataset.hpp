#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/field.hpp"
#include "data/review.hpp"

namespace covey {

class Log;

/// Samples to train or score on: some or all of the rows of their fields.
struct Dataset {
  std::string name;                  ///< for the log: "train", "test", ...
  Field inputs;                      ///< in their stored type
  Field targets;                     ///< as an objective reads them, if they are known
  std::vector<std::string> files;    ///< each row's, on the chief, if they are known
  std::vector<std::string> doubts;   ///< warnings that they may not have been read as was meant
  std::vector<Index> groups;         ///< each row's, where those must not be parted
  std::vector<Index> subset;         ///< the rows that belong to it; empty if all do
  std::string origin;                ///< of the inputs, for messages
  Review review;                     ///< of all their rows, if they were read from a file
  std::vector<std::string> notes;    ///< on how they were read
  Review target_review;              ///< likewise, if the targets are not in memory
  std::vector<std::string> sources;  ///< the files that they are read from, on the chief
  Field weights;  ///< of each row in the loss, or of each pixel of its targets, if they differ

  /// Of the inputs, once they are divided.
  ValueRange seen_range() const { return review.range.over(inputs.divisor); }
  ValueRange seen_bulk() const { return review.bulk.over(inputs.divisor); }
  Index size() const { return subset.empty() ? inputs.count : std::ssize(subset); }
  Index row(Index sample) const { return subset.empty() ? sample : subset[sample]; }
};

/// Parts the samples that are `held` from the rest. Returns the rest first.
std::pair<Dataset, Dataset> hold_out(const Dataset& data, const std::function<bool(Index)>& held);

/// "values 0 to 239, divided by 255"
std::string range_text(const Dataset& data);

/// Logs its notes and doubts, but for those that `told` has too.
void tell_how_it_was_read(const Dataset& data, Log& log, const Dataset& told = {});

/// Seeded noise as the inputs for these targets, for benchmarks.
Dataset random_dataset(const Shape& shape, const Field& targets);

}  // namespace covey
