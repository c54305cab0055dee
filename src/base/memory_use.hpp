#pragma once

namespace covey {

/// The bytes of this node's memory that the job may use, which Slurm and containers limit.
double usable_memory();

/// The bytes that this process has taken for itself so far.
double private_memory();
/// The most bytes that it has had in memory, shared ones included.
double peak_memory();

}  // namespace covey
