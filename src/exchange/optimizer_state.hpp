#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernels/update_rule.hpp"
#include "runtime/device.hpp"

namespace covey {

/// What the optimiser remembers of the weights that this rank updates: some slots, each with a
/// value for every such weight. The device must outlive it.
class OptimizerState {
 public:
  OptimizerState(const Device& device, const std::vector<op::Slot>& slots);

  /// Allocates zeros for these weights, the first time that it is called.
  void cover(const std::vector<Range>& ranges);
  /// For a part of one of those ranges. Absent if that slot is not kept.
  Tensor slot(op::Slot which, Range range) const;

  /// Takes this rank's values from those for all the weights.
  void load(op::Slot which, std::span<const float> whole) const;
  /// A slot for all `size` weights, on the chief. Collective if they are `sharded` over the ranks.
  std::vector<float> whole(op::Slot which, Index size, bool sharded) const;

 private:
  const Device& device_;
  std::vector<Range> ranges_;
  std::map<op::Slot, Buffer> slots_;  ///< with the ranges end to end
};

}  // namespace covey
