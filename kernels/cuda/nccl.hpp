#pragma once

#include <memory>
#include <string>

#include "kernels/cuda/queue.hpp"
#include "kernels/gpu.hpp"

namespace covey::cuda {

/// GpuBackend::invite and GpuBackend::connect.
std::string nccl_invitation();
std::unique_ptr<Sums> make_nccl_sums(const std::string& invitation, int rank, int ranks,
                                     Queue& queue, GpuBackend::Caller caller);

}  // namespace covey::cuda
