#pragma once

namespace covey {

/// Whether what is written to this descriptor ends up on a terminal. mpirun hands its ranks pipes
/// or terminals of its own making, so under it the answer is that for mpirun itself.
bool reaches_terminal(int descriptor);

}  // namespace covey
