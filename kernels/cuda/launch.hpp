#pragma once

#include <cuda_runtime_api.h>

#include <variant>

#include "kernels/cuda/device/batch_norm.hpp"
#include "kernels/cuda/device/elementwise.hpp"
#include "kernels/cuda/device/pooling.hpp"
#include "kernels/cuda/device/reduction.hpp"
#include "kernels/cuda/device/samples.hpp"
#include "kernels/cuda/device/tangents.hpp"
#include "kernels/cuda/device/update.hpp"

namespace covey::cuda {

/// One of our own kernels, with its operands.
using Body = std::variant<device::Combine, device::Activate, device::Transpose, device::Reframe,
                          device::CopyChannels, device::MaxPool, device::MaxPoolBackward,
                          device::AveragePool, device::Moments, device::Normalize,
                          device::NormalizeBackwardData, device::PartialSums, device::Totals,
                          device::AssembleBatch, device::Dropout, device::CrossEntropy,
                          device::Update, device::ActivateBackwardTangent, device::MaxPoolTangent,
                          device::CrossEntropyTangent, device::Accumulate>;

/// Queues all the threads of `body`, which may be none.
cudaError_t launch(const Body& body, cudaStream_t stream);

}  // namespace covey::cuda
