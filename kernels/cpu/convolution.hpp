#pragma once

#include "kernels/cpu/kernels.hpp"

/// The ways to convolve, among which convolution.cpp chooses.
namespace covey::cpu {

/// For any shape.
Kernel by_onednn(const op::Conv& o, Context& context);
Kernel by_onednn(const op::ConvBackwardData& o, Context& context);
Kernel by_onednn(const op::ConvBackwardWeights& o, Context& context);

/// For filters that have a `winograd_tile`, with no stride, dilation or groups.
Kernel by_winograd(const op::Conv& o, Context& context);
Kernel by_winograd(const op::ConvBackwardData& o, Context& context);
Kernel by_winograd(const op::ConvBackwardWeights& o, Context& context);

/// For as many groups as there are channels on either side.
Kernel depthwise(const op::ConvBackwardData& o, Context& context);
Kernel depthwise(const op::ConvBackwardWeights& o, Context& context);

/// With no stride, padding or groups.
inline bool is_one_by_one(const op::Sliding& s) {
  return s.window == Window() && s.in.pixels() == s.out.pixels() && s.groups == 1;
}

/// For those.
Kernel as_one_product(const op::Conv& o, Context& context);
Kernel as_one_product(const op::ConvBackwardData& o, Context& context);
/// Without a bias: for those whose wider side has a multiple of 16 channels, and for any other
/// filters without groups on a multiple of 64.
Kernel as_one_product(const op::ConvBackwardWeights& o, Context& context);

/// For filters without groups whose number is a multiple of 16. Backward to data, they are planar.
Kernel directly(const op::Conv& o, Context& context);
Kernel directly(const op::ConvBackwardData& o, Context& context);
Kernel directly(const op::ConvBackwardWeights& o, Context& context);

}  // namespace covey::cpu
