#pragma once

#include <array>
#include <functional>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/cuda/check.hpp"

namespace covey::cuda {

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// The GPU starts an urgent stream's blocks ahead of those that wait in the others.
Stream make_stream(bool urgent);
Event make_event();

/// Something beside the queue whose failure would keep it from ever finishing.
class Watched {
 public:
  virtual ~Watched() = default;
  /// Throws if it has failed.
  virtual void check_health() = 0;
};

/// The stream that a backend's kernels and copies run on.
class Queue {
 public:
  Queue();

  cudaStream_t stream() const { return stream_.get(); }

  Fence fence();
  void wait(Fence fence);
  /// Every later wait checks on `watched`, for as long as it lives.
  void watch(std::weak_ptr<Watched> watched) { watched_.push_back(std::move(watched)); }

  /// Backend::record, with a CUDA graph.
  Kernel record(Kernel sequence) const;

 private:
  cudaEvent_t event(Fence fence) const;

  Stream stream_;
  /// A ring. An old fence whose event was taken over waits for a later point, which does no harm.
  std::array<Event, 32> events_;
  Fence newest_{};
  Fence reached_{};
  std::vector<std::weak_ptr<Watched>> watched_;
};

}  // namespace covey::cuda
