#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/field.hpp"
#include "data/review.hpp"

namespace covey {

class Log;

/// One input of some samples, and the targets of one output: some or all of the rows of those
/// fields.
struct Dataset {
  std::string name;                 ///< for the log: "train", "test", ...
  Field inputs;                     ///< in their stored type
  Field targets;                    ///< as an objective reads them, if they are known
  std::vector<std::string> files;   ///< each row's, on the chief, if they are known
  std::vector<std::string> doubts;  ///< warnings that they may not have been read as was meant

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

/// "28x28x1", or "31x40x24x1 to 43x59x47x1"
std::string shapes_text(const Field& field);

/// "values 0 to 239, divided by 255"
std::string range_text(const Dataset& data);

/// Logs its notes and doubts, but for those that `told` has too.
void tell_how_it_was_read(const Dataset& data, Log& log, const Dataset& told = {});

/// Seeded noise as so many inputs, for benchmarks.
Dataset random_dataset(const Shape& shape, Index count);

}  // namespace covey
