#pragma once

#include <string>

#include "runtime/device.hpp"

namespace covey {

struct GpuTrial {
  std::string backend;  ///< this rank's, as the log describes it
  double difference =
      0;             ///< of the weights' change from the CPU's, relative; the largest of any rank
  double limit = 0;  ///< what rounding explains at the precision

  bool agrees() const { return difference <= limit; }
};

/// Takes one training step of a small network on the GPUs of `resources`, with the exchange that
/// training would use, and the same step on each rank's CPU alone. Collective.
GpuTrial try_gpus(const Group& world, const RankResources& resources);

}  // namespace covey
