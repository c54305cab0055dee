#pragma once

#include <functional>

#include "base/error.hpp"
#include "cluster/group.hpp"

namespace covey {

/// Starts MPI, runs `job` with all the ranks that the launcher started, and returns the exit
/// status. An error is printed once. If it is not on every rank, the whole job is ended.
Status run_in_world(const std::function<Status(const Group& world)>& job);

}  // namespace covey
