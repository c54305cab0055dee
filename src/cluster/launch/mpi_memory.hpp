#pragma once

#include "cluster/group.hpp"

/// MPICH keeps its files in /dev/shm until it is finalised, so a job that is killed would leave
/// them there until the node restarts.
namespace covey {

double room_in_shared_memory();

/// Refuses a launch whose ranks on this node would crash in MPI_Init for want of that room.
void require_room_for_mpi(int ranks_on_node);

/// Takes the names from this process's files, which then go when it ends. Collective.
void unlink_mpi_memory(const Group& world);

/// Removes this user's files of MPI and of Covey that no process has open or mapped. Those are left
/// by a job that was killed as it started.
void remove_abandoned_memory();

}  // namespace covey
