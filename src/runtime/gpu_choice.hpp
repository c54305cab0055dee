#pragma once

#include <string>
#include <vector>

#include "cluster/group.hpp"
#include "kernels/gpu.hpp"

namespace covey {

/// The UUIDs of the GPUs that a rank sees, by ordinal. Ordinals mean nothing to other ranks.
using GpuList = std::vector<std::string>;

/// The ordinal of the GPU that falls to each rank of a node. Each must see at least one. Ranks
/// share a GPU only where they must, and then as evenly as they can.
std::vector<int> assign_gpus(const std::vector<GpuList>& visible);

/// The GPUs of a job, as one rank sees them.
struct GpuPlacement {
  /// Null on all ranks unless each has a GPU. Then `missing` says so, and why.
  const CudaPlugin* plugin = nullptr;
  std::string missing;

  int ordinal = 0;  ///< this rank's
  std::string uuid;
  int sharers = 1;                    ///< the ranks on that GPU
  bool any_card_shared = false;       ///< by two ranks, even if each has a MIG slice of its own
  std::vector<std::string> warnings;  ///< the same on all ranks
};

/// Finds each rank its GPU, and puts nothing on any. Collective over all the ranks of the job,
/// so that groups that work side by side get different GPUs.
GpuPlacement place_on_gpus(const Group& world);

}  // namespace covey
