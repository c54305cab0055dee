#pragma once

#include "kernels/cpu/kernels.hpp"
#include "kernels/in_parts.hpp"

/// Kernels that take all the parts of an operation at once, on all threads, and yet give each part
/// the bits that they would give it alone. They are empty for shapes where there is none.
namespace covey::cpu {

Kernel at_once(const op::Conv& whole, const op::InParts& o, Context& context);
Kernel at_once(const op::ConvBackwardData& whole, const op::InParts& o, Context& context);
Kernel at_once(const op::Dense& whole, const op::InParts& o, Context& context);
Kernel at_once(const op::DenseBackwardData& whole, const op::InParts& o, Context& context);
Kernel at_once(const op::DenseBackwardWeights& whole, const op::InParts& o, Context& context);

}  // namespace covey::cpu
