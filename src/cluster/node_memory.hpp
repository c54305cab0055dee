#pragma once

#include <cstddef>
#include <optional>

#include "base/mapping.hpp"
#include "cluster/group.hpp"

namespace covey {

/// Zeroed memory that all ranks of `node` share, or nothing if any node's /dev/shm lacks the room.
/// Collective over `group`, of which `node` is this rank's part. Unlike an MPI window it is
/// reserved at once and released by each rank alone, so neither a full /dev/shm nor an exception
/// on one rank can crash or hang the others.
std::optional<Mapping> share_on_node(const Group& group, const Group& node, std::size_t bytes);

}  // namespace covey
