#include "kernels/cuda/memory.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey::cuda {
namespace {

/// At least one, so that even an empty tensor has an address.
std::size_t bytes_of(Index size, Type type) {
  return std::max<std::size_t>(1, static_cast<std::size_t>(size) * size_of(type));
}

/// Queued work may still use the memory.
template <auto release>
cudaError_t when_idle(void* address) {
  const cudaError_t status = cudaDeviceSynchronize();
  return status == cudaSuccess ? release(address) : status;
}

}  // namespace

std::size_t Memory::room() const {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  const std::size_t share = total / sharers_;
  return std::min(free, share - std::min(share, *held_));
}

Buffer Memory::take(Index size, Type type) {
  const std::size_t bytes = bytes_of(size, type);
  void* address = nullptr;
  const cudaError_t status = cudaMalloc(&address, bytes);
  if (status == cudaErrorMemoryAllocation) {
    fail(
        "the GPU is out of memory: this rank holds {} and needs {} more, but {} are free; work on "
        "fewer samples at a time, with --accumulate in training and --batch-size elsewhere",
        bytes_text(*held_), bytes_text(bytes), bytes_text(room()));
  }
  check(status);
  *held_ += bytes;
  const auto release = [held = held_, bytes](void* memory) {
    Release<when_idle<cudaFree>>{}(memory);
    *held -= bytes;
  };
  return {address, size, type, std::shared_ptr<void>(address, release)};
}

Buffer Memory::zeroed(Index size, Type type) {
  Buffer buffer = take(size, type);
  check(cudaMemsetAsync(buffer.tensor().data<void>(), 0, buffer.tensor().bytes(), stream_));
  return buffer;
}

Buffer Memory::copy_of(std::span<const std::byte> data, Type type) {
  Buffer buffer = take(static_cast<Index>(data.size() / size_of(type)), type);
  check(cudaMemcpyAsync(buffer.tensor().data<void>(), data.data(), buffer.tensor().bytes(),
                        cudaMemcpyHostToDevice, stream_));
  check(cudaStreamSynchronize(stream_));  // the caller may free the data
  return buffer;
}

Buffer Memory::pinned(Index size, Type type) {
  void* address = nullptr;
  check(cudaHostAlloc(&address, bytes_of(size, type), cudaHostAllocDefault));
  std::memset(address, 0, bytes_of(size, type));
  return {address, size, type, std::shared_ptr<void>(address, Release<when_idle<cudaFreeHost>>{})};
}

Scratch::Lease Scratch::lease(Index size, Type type) {
  const std::size_t bytes = bytes_of(size, type);
  if (!buffer_ || buffer_->tensor().bytes() < bytes) {
    // With powers of two, the buffers that were outgrown add up to less than the last.
    constexpr std::size_t kSmallest = std::size_t{1} << 20;
    const auto rounded = static_cast<Index>(std::bit_ceil(std::max(bytes, kSmallest)));
    buffer_ = std::make_shared<Buffer>(memory_.zeroed(rounded, Type::u8));
  }
  return {{buffer_->tensor().block, 0, size, type}, buffer_};
}

}  // namespace covey::cuda
