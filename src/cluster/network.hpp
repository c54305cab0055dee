#pragma once

#include "cluster/group.hpp"

namespace covey {

struct NetworkSpeed {
  double latency = 0;    ///< seconds to sum one number over the ranks
  double bandwidth = 0;  ///< bytes of a large buffer that are summed per second
};

/// Times all-reduces for about a second, and takes the medians. Collective.
NetworkSpeed measure_network(const Group& group);

}  // namespace covey
