#pragma once

#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace covey {

/// What the optimiser remembers of the weights that this rank updates: some slots, each with a
/// value for every such weight. The device must outlive it.
class OptimizerState {
 public:
  using Slots = std::vector<std::vector<float>>;

  OptimizerState(const Device& device, int slots) : device_(device), slots_(slots) {}

  /// Allocates zeros for these weights, the first time that it is called.
  void cover(const std::vector<Range>& ranges);
  /// For a part of one of those ranges. Absent if the optimiser has fewer slots.
  Tensor slot(int index, Range range) const;

  /// Takes this rank's values from slots for all the weights.
  void load(const Slots& whole) const;
  /// Slots for all `size` weights, on the chief. Collective if they are `sharded` over the ranks.
  Slots whole(Index size, bool sharded) const;

 private:
  const Device& device_;
  std::vector<Range> ranges_;
  std::vector<Buffer> slots_;  ///< with the ranges end to end
};

}  // namespace covey
