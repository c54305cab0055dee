#pragma once

#include <functional>

#include "kernels/cpu/kernels.hpp"

/// For kernels that take less than an operation may ask of them. What is left is done in passes
/// before and after, through memory of the context's.
namespace covey::cpu {

using CompileBare = std::function<Kernel(const op::Op& bare)>;

/// For a kernel whose inputs and output are plain tensors of this type.
Kernel with_stages_apart(const op::Op& operation, Type type, Context& context,
                         const CompileBare& compile_bare);

/// For one that knows no bf16, and writes all of its outputs.
Kernel in_float32(op::Op operation, Context& context, const CompileBare& compile_bare);

}  // namespace covey::cpu
