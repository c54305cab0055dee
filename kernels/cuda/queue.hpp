#pragma once

#include <array>
#include <functional>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/cuda/footprint.hpp"

namespace covey::cuda {

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// The GPU starts a stream's blocks ahead of those that wait in streams of lower priority.
enum class Priority : std::uint8_t { low, normal, high };

Stream make_stream(Priority priority);
Event make_event();

/// Something beside the queue whose failure would keep it from ever finishing.
class Watched {
 public:
  virtual ~Watched() = default;
  /// Throws if it has failed.
  virtual void check_health() = 0;
};

/// The stream that a backend's kernels and copies run on, and a second for work that can wait. The
/// results are as if there were only the first.
class Queue {
 public:
  Queue();

  cudaStream_t stream() const { return stream_.get(); }
  cudaStream_t side_stream() const { return side_stream_.get(); }

  /// For a kernel on the side stream: it begins when the queue has come as far as it then reaches.
  Kernel aside(Kernel kernel, Footprint footprint);
  /// For a kernel on the first stream: it waits for the work aside that it conflicts with.
  Kernel in_line(Kernel kernel, Footprint footprint);
  /// Holds the first stream back until all the work aside is done.
  void rejoin() { rejoin(aside_.end()); }

  Fence fence();
  void wait(Fence fence);
  /// Every later wait checks on `watched`, for as long as it lives.
  void watch(std::weak_ptr<Watched> watched) { watched_.push_back(std::move(watched)); }

  /// Backend::record, with a CUDA graph.
  Kernel record(Kernel sequence);

 private:
  struct Aside {
    Footprint footprint;
    Event event = make_event();
  };
  using Asides = std::vector<std::shared_ptr<const Aside>>;

  void rejoin(Asides::iterator end);
  cudaEvent_t event(Fence fence) const;

  Stream stream_ = make_stream(Priority::normal);
  Stream side_stream_ = make_stream(Priority::low);
  Asides aside_;  ///< what the first stream has not waited for yet, the oldest first
  std::size_t compiled_aside_ = 0;
  /// A ring. An old fence whose event was taken over waits for a later point, which does no harm.
  std::array<Event, 32> events_;
  Fence newest_{};
  Fence reached_{};
  std::vector<std::weak_ptr<Watched>> watched_;
};

}  // namespace covey::cuda
