#pragma once

#include <functional>
#include <string>

#include "base/error.hpp"
#include "cluster/group.hpp"
#include "cluster/launch/launcher.hpp"

namespace covey {

/// Runs `job` with all the ranks that the launcher started, under the watchdog, and returns the
/// exit status. A process on its own does not start MPI. A launch that MPI cannot connect is
/// refused. An error is printed once; if it is not on every rank, the whole job is ended.
Status run_in_world(const std::function<Status(const Group& world)>& job);

/// How this process was started.
const Launch& world_launch();

/// The MPI library in use, such as "MPICH 5.0.2" or "Open MPI v5.0.8". MPI need not have started.
std::string mpi_name();

}  // namespace covey
