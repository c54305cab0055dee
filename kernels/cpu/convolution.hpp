#pragma once

#include "kernels/cpu/kernels.hpp"

/// The ways to convolve, among which convolution.cpp chooses.
namespace covey::cpu {

/// For any shape, on plain tensors of one type.
Kernel by_onednn(const op::Conv& o, Context& context);
Kernel by_onednn(const op::ConvBackwardData& o, Context& context);
Kernel by_onednn(const op::ConvBackwardWeights& o, Context& context);

/// For filters that have a `winograd_method`, with no stride, dilation or groups.
Kernel by_winograd(const op::Conv& o, Context& context);
Kernel by_winograd(const op::ConvBackwardData& o, Context& context);
Kernel by_winograd(const op::ConvBackwardWeights& o, Context& context);

/// For as many groups as there are channels on either side.
Kernel depthwise(const op::Conv& o, Context& context);
Kernel depthwise(const op::ConvBackwardData& o, Context& context);
Kernel depthwise(const op::ConvBackwardWeights& o, Context& context);
Kernel depthwise(const op::ConvBackward& o, Context& context);

/// Without groups or a bias.
Kernel pointwise(const op::ConvBackward& o, Context& context);

/// For any filters without groups.
Kernel directly(const op::Conv& o, Context& context);
Kernel directly(const op::ConvBackwardData& o, Context& context);
Kernel directly(const op::ConvBackwardWeights& o, Context& context);

/// A dense layer's own kernels. The backward ones take only plain tensors of float32.
Kernel densely(const op::Dense& o, Context& context);
Kernel densely(const op::DenseBackwardData& o, Context& context);
Kernel densely(const op::DenseBackwardWeights& o, Context& context);
/// The same with bits that do not depend on the other samples.
Kernel densely_at_once(const op::DenseBackwardData& o, Context& context);
Kernel densely_at_once(const op::InParts& weight_gradients, Context& context);

/// Whether a product is to round its factors to pairs of bf16. Narrow ones would spend more on the
/// rounding than they gain.
inline bool multiplies_pairs(const Context& context, Index inputs, Index outputs) {
  return context.bf16() == Bf16::vectors && inputs % 2 == 0 && std::min(inputs, outputs) >= 24;
}

/// Backend::Traits::takes_prologue, for each way to multiply.
TakesPrologue prologues_with(Bf16 bf16);

}  // namespace covey::cpu
