#pragma once

#include "kernels/backend.hpp"
#include "kernels/cpu/context.hpp"

/// The CPU backend's kernel for each operation, grouped by the file that holds it.
namespace covey::cpu {

/// How many threads pay off for a pass of a dense layer.
inline int threads_for(const op::Product& shape, const Context& context) {
  return context.threads_for(shape.batch * shape.in * shape.out / 16);
}

// activation.cpp
Kernel compile(const op::Activate& o, Context& context);
Kernel compile(const op::ActivateBackward& o, Context& context);

// batch_norm.cpp
Kernel compile(const op::ChannelSums& o, Context& context);
Kernel compile(const op::Moments& o, Context& context);
Kernel compile(const op::Normalize& o, Context& context);
Kernel compile(const op::NormalizeBackwardWeights& o, Context& context);
Kernel compile(const op::NormalizeBackwardData& o, Context& context);

// convolution.cpp
Kernel compile(const op::Conv& o, Context& context);
Kernel compile(const op::ConvBackwardData& o, Context& context);
Kernel compile(const op::ConvBackwardWeights& o, Context& context);

// dense.cpp
Kernel compile(const op::Dense& o, Context& context);
Kernel compile(const op::DenseBackwardData& o, Context& context);
Kernel compile(const op::DenseBackwardWeights& o, Context& context);

// elementwise.cpp
Kernel compile(const op::Combine& o, Context& context);
Kernel compile(const op::SumOfSquares& o, Context& context);
Kernel compile(const op::Update& o, Context& context);

// pooling.cpp
Kernel compile(const op::MaxPool& o, Context& context);
Kernel compile(const op::MaxPoolBackward& o, Context& context);
Kernel compile(const op::AveragePool& o, Context& context);
Kernel compile(const op::AveragePoolBackward& o, Context& context);

// rearrange.cpp
Kernel compile(const op::Zero& o, Context& context);
Kernel compile(const op::Transpose& o, Context& context);
Kernel compile(const op::CopyChannels& o, Context& context);

// samples.cpp
Kernel compile(const op::AssembleBatch& o, Context& context);
Kernel compile(const op::Dropout& o, Context& context);
Kernel compile(const op::CrossEntropy& o, Context& context);

// tangents.cpp
Kernel compile(const op::ActivateBackwardTangent& o, Context& context);
Kernel compile(const op::MaxPoolTangent& o, Context& context);
Kernel compile(const op::CrossEntropyTangent& o, Context& context);
Kernel compile(const op::Accumulate& o, Context& context);

}  // namespace covey::cpu
