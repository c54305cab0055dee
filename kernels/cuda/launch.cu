// The only file that nvcc compiles.
#include <cuda_runtime.h>

#include "kernels/cuda/launch.hpp"

namespace covey::cuda {
namespace {

constexpr int kBlockSize = 256;

// The bound keeps the compiler from using more registers than a block of this size may have.
template <class Work>
__global__ void __launch_bounds__(kBlockSize) for_each_thread(const Work work, Index threads) {
  const Index thread = Index{blockIdx.x} * kBlockSize + threadIdx.x;
  if (thread < threads) work(thread);
}

template <class Work>
cudaError_t launch_work(const Work& work, cudaStream_t stream) {
  const Index threads = work.threads();
  if (threads == 0) return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(divide_up(threads, kBlockSize)));
  config.blockDim = dim3(kBlockSize);
  config.stream = stream;
  return cudaLaunchKernelEx(&config, for_each_thread<Work>, work, threads);
}

}  // namespace

cudaError_t launch(const Body& body, cudaStream_t stream) {
  return std::visit([stream](const auto& work) { return launch_work(work, stream); }, body);
}

}  // namespace covey::cuda
