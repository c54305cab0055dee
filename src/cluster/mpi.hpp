#pragma once

#include <mpi.h>

#include "cluster/group.hpp"

namespace covey {

/// Throws unless `code` is MPI_SUCCESS.
void check_mpi(int code);

/// Calls a nonblocking MPI function, whose last argument is the request.
template <class Function, class... Args>
Request start(Function function, Args... args) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(function(args..., &request));
  return Request(MPI_Request_c2f(request));
}

/// Owns an MPI communicator.
struct Group::Communicator {
  MPI_Comm handle = MPI_COMM_NULL;

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();
};

}  // namespace covey
