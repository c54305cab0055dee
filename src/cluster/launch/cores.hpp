#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/group.hpp"

namespace covey {

/// The physical cores that a rank may run on, by their index on the node.
using CoreSet = std::vector<int>;

/// The cores that fall to `rank` when the ranks of a node share out those they may run on. Ranks
/// with the same set get consecutive runs of it; with too few cores, some get none.
CoreSet fair_share(const std::vector<CoreSet>& allowed, int rank);

/// Where the job runs, as one rank sees it.
struct CoreShare {
  int nodes = 1;
  int threads = 1;  ///< this rank's
  CoreSet cores;    ///< those that this rank runs on
  int fewest_threads = 1;
  int most_threads = 1;
  std::vector<std::string> warnings;  ///< the same on all ranks
};

/// Settles each rank's thread count: `requested`, else OMP_NUM_THREADS capped at its share of the
/// cores, else that share. Binds ranks that together fill their cores. Collective.
CoreShare place_ranks(const Group& world, std::optional<int> requested);

}  // namespace covey
