#pragma once

#include <memory>

#include "kernels/backend.hpp"
#include "kernels/precision.hpp"

namespace covey {

/// The tuned float32 backend: oneDNN and Highway on `threads` OpenMP threads. With bf16, which
/// needs `cpu_multiplies_bf16`, convolutions may round their inputs to that.
std::unique_ptr<Backend> make_cpu_backend(int threads, Precision precision = Precision::fp32);

bool cpu_multiplies_bf16();

/// Of this processor.
InstructionSet widest_instruction_set();

}  // namespace covey
