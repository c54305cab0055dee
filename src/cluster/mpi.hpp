#pragma once

#include <mpi.h>

#include "cluster/group.hpp"

namespace covey {

/// Throws unless `code` is MPI_SUCCESS.
void check_mpi(int code);

/// Owns an MPI communicator.
struct Group::Communicator {
  MPI_Comm handle = MPI_COMM_NULL;
  mutable int last_tag = 0;  ///< of a Bisection

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();
};

}  // namespace covey
