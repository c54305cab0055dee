#pragma once

#include <memory>

#include "kernels/backend.hpp"
#include "kernels/cpu/bf16.hpp"
#include "kernels/precision.hpp"

namespace covey {

/// The tuned backend, on `threads` OpenMP threads. In bf16 it multiplies by the instructions that
/// are given, which are emulated where they are missing, or else by the processor's best.
std::unique_ptr<Backend> make_cpu_backend(int threads, Precision precision = Precision::fp32,
                                          std::optional<cpu::Bf16> products = std::nullopt);

/// Of this processor.
InstructionSet widest_instruction_set();

}  // namespace covey
