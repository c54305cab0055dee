#pragma once

#include "kernels/backend.hpp"
#include "kernels/cpu/context.hpp"
#include "kernels/ops.hpp"

namespace covey::cpu {

/// The kernel for an operation. The file that holds one specialises this, and the linker names any
/// that is missing.
template <class Operation>
Kernel compile(const Operation& o, Context& context);
Kernel compile_any(const op::Op& operation, Context& context);
Kernel compile_in_parts(const op::InParts& operation, Context& context);

/// Shares out the pieces of a kernel from kernels/portable, which passes over so many floats.
template <class Work>
Kernel in_pieces(const Work& work, Index floats, Context& context) {
  return [work, threads = context.threads_for(floats), &context] {
    context.parallel(work.threads(), threads, [&](Range part, int) {
      for (Index i = part.begin; i < part.end; ++i) work(i);
    });
  };
}

/// How many threads pay off for a pass of a dense layer.
inline int threads_for(const op::Product& shape, const Context& context) {
  return context.threads_for(shape.batch * shape.in * shape.out / 16);
}

}  // namespace covey::cpu
