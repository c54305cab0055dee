#pragma once

namespace covey {

/// Lets an MPICH that has no PMIx client start under a PMIx launcher such as `srun --mpi=pmix`: a
/// thread serves it PMI-1 and trades the keys through libpmix. It does nothing for another MPI or
/// launcher. Call it before MPI starts and before any thread reads the environment.
void bridge_pmix();

/// Whether bridge_pmix() had to act.
bool pmix_is_bridged();

}  // namespace covey
