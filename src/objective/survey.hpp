#pragma once

#include <optional>
#include <set>

#include "base/field.hpp"
#include "cluster/group.hpp"

namespace covey {

/// What a look at all the targets has found. A row is a sample's numbers, or a pixel's.
struct Survey {
  bool are_whole = true;
  bool are_bits = true;  ///< 0 or 1
  bool are_fractions =
      true;                 ///< from 0 to 1; of other numbers than whole ones it may see only some
  bool are_one_hot = true;  ///< each row has a single 1 among zeros
  bool are_one_or_none = true;  ///< or none
  bool are_shares = true;       ///< each row is not negative, and adds up to 1
  std::set<Index>
      distinct;  ///< of whole numbers; it stops growing beyond the most that were wanted

  /// Adds these targets. Collective.
  void add(const Group& group, const Field& targets, std::optional<Index> ignored,
           std::size_t most_distinct, std::optional<Index> padding = {});
};

/// Whether numbers that were rounded for storing may be meant to add up to 1.
inline bool is_about_one(double sum) { return sum > 0.999 && sum < 1.001; }

}  // namespace covey
