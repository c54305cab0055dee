#pragma once

#include <span>

#include "base/parts.hpp"
#include "runtime/device.hpp"

namespace covey {

/// Adds up vectors of float64 from all ranks. With parts, a rank gives one vector for each of its
/// own, and they are added in the order of their tree. Without, it gives just one.
class SumOfShares {
 public:
  SumOfShares(const Group& group, const std::optional<Parts>& parts, Index size);

  void add(std::vector<double> share);
  /// Valid until the next call. It then starts anew. Collective.
  std::span<const double> finish();

 private:
  void add_last_two();

  Device host_;
  Buffer total_;
  Kernel over_ranks_;
  std::vector<std::vector<double>> branches_;  ///< the sums of those that wait for a partner
  std::uint64_t shares_ = 0;
};

}  // namespace covey
