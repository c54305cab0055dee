#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace covey {

/// The tuned float32 backend: oneDNN and Highway on `threads` OpenMP threads.
std::unique_ptr<Backend> make_cpu_backend(int threads);

/// Of this processor.
InstructionSet widest_instruction_set();

}  // namespace covey
