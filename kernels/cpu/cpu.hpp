#pragma once

#include <memory>

#include "kernels/backend.hpp"
#include "kernels/cpu/bf16.hpp"
#include "kernels/precision.hpp"

namespace covey {

/// The tuned backend, on `threads` OpenMP threads. In bf16 it multiplies by the instructions that
/// are given, which are emulated where they are missing.
std::unique_ptr<Backend> make_cpu_backend(int threads, Precision precision = Precision::fp32,
                                          cpu::Bf16 products = cpu::Bf16::none);

/// Of this processor.
InstructionSet widest_instruction_set();
cpu::Bf16 best_bf16();

}  // namespace covey
