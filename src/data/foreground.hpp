#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/field.hpp"

namespace covey {

/// Finds pixels for patches to be centred on. After its first look at a large mask, it reads only a
/// few lines of it. Any thread may call it.
class Foreground {
 public:
  /// Lists those of a field with one row.
  using Pixels = std::function<std::vector<Index>(const Field&)>;

  /// Rows from the count of the masks on are new each time, as a feed's are.
  Foreground(Field masks, Pixels pixels) : masks_(std::move(masks)), pixels_(std::move(pixels)) {}

  /// The pixel of a row that lies this far, from 0 to 1, through its foreground, if it has any.
  std::optional<Index> find(Index row, double how_far);

 private:
  std::vector<Index> totals_of(Index row) const;

  Field masks_;
  Pixels pixels_;
  std::mutex mutex_;
  std::map<Index, std::vector<Index>> totals_;  ///< for each row, up to the end of each piece
};

}  // namespace covey
