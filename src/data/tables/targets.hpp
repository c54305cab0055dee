#pragma once

#include <optional>

#include "data/read_options.hpp"
#include "data/tables/table.hpp"

namespace covey {

/// What some columns of a table hold for each row: the name of a class, or else numbers.
struct TableTargets {
  Cells labels;
  std::vector<double> values;  ///< for each row, one for each of the names
  Cells names;

  /// With a --label-separator, a column of lists gives a 0 or a 1 for each label in them. Without
  /// one it is refused.
  static TableTargets in(const TextTable& table, const std::vector<std::size_t>& columns,
                         const ReadOptions& options);
};

/// Each row's split, if a column besides the `used` ones has them.
std::optional<Cells> splits_in(const TextTable& table, const std::vector<std::size_t>& used,
                               const ReadOptions& options);

}  // namespace covey
