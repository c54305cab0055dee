#pragma once

#include "kernels/cuda/context.hpp"

namespace covey::cuda {

/// Backend::compile.
Kernel compile(const op::Op& operation, Context& context);

Kernel kernel_for(const op::Pass& o, Context& context);

// The operations that go through NVIDIA's libraries, in products.cpp. Their
// inputs and outputs are plain.
Kernel kernel_for(const op::Conv& o, Context& context);
Kernel kernel_for(const op::ConvBackwardData& o, Context& context);
Kernel kernel_for(const op::ConvBackwardWeights& o, Context& context);
Kernel kernel_for(const op::ConvBackward& o, Context& context);
Kernel kernel_for(const op::Dense& o, Context& context);
Kernel kernel_for(const op::DenseBackwardData& o, Context& context);
Kernel kernel_for(const op::DenseBackwardWeights& o, Context& context);

/// Both passes of a reduction. `pass` says what to sum; its layout and memory are chosen here.
Kernel reduce(device::PartialSums pass, device::Total first, device::Total second,
              Context& context);

}  // namespace covey::cuda
