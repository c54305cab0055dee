#pragma once

#include <memory>

#include "cluster/group.hpp"
#include "kernels/sums.hpp"

namespace covey {

/// By MPI: in place if the backend is on the host, and otherwise through staging memory.
/// Collective.
std::unique_ptr<Sums> make_mpi_sums(Backend& backend, const Group& group);

}  // namespace covey
