#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "base/index.hpp"
#include "base/mapping.hpp"
#include "kernels/cpu/bf16.hpp"
#include "kernels/cpu/lookahead.hpp"
#include "kernels/tensor.hpp"

namespace covey::cpu {

/// What one thread has to itself while a kernel runs.
struct alignas(64) Worker {
  float* room() const { return reinterpret_cast<float*>(for_room.bytes().data()); }
  double* sums() const { return reinterpret_cast<double*>(for_sums.bytes().data()); }

  int thread = 0;
  Lookahead ahead;
  Range samples_summed;
  Mapping for_room, for_sums;
};

/// What the kernels of one backend share: its threads, and memory for one kernel at a time.
class Context {
 public:
  /// For the calling thread alone.
  Context() = default;
  explicit Context(int threads);

  int threads() const { return threads_; }
  Bf16 bf16() const { return bf16_; }
  void multiply_by(Bf16 bf16) { bf16_ = bf16; }

  /// How many threads pay off for a pass over this many floats.
  int threads_for(Index floats) const {
    constexpr Index kFloatsPerThread = 8192;
    return static_cast<int>(std::clamp<Index>(floats / kFloatsPerThread, 1, threads_));
  }

  /// Calls `work(part, thread)` for each of `threads` consecutive parts of 0 to `count`. The parts
  /// are always the same, so sums that are kept per thread are reproducible.
  template <class Work>
  void parallel(Index count, int threads, const Work& work) const {
    const auto on_thread = [&](int thread) { work(Range{0, count}.part(thread, threads), thread); };
    fork(threads, &on_thread, [](const void* callable, int thread) {
      (*static_cast<decltype(&on_thread)>(callable))(thread);
    });
  }

  /// Called while compiling: makes the workspace at least this large.
  void reserve(std::size_t bytes);
  /// Called while running, since a later reservation may move it.
  template <class T>
  T* workspace() const {
    return reinterpret_cast<T*>(workspace_.bytes().data());
  }

  /// The same for each worker's room and for its sums.
  void reserve_rooms(Index floats);
  void reserve_sums(Index doubles);
  Worker& worker(int thread) { return workers_[thread]; }

  /// One of several buffers that kernels use in turn, and whose address is final. A request that
  /// outgrows the present one starts another.
  std::shared_ptr<const Buffer> spare(std::size_t which, Index bytes);

  /// A context of one thread, with a workspace of its own, for kernels that one of this context's
  /// threads runs by itself.
  Context& of_thread(int thread);
  /// Runs `work` so that libraries take the calling thread for the only one.
  static void on_this_thread_alone(const std::function<void()>& work);

 private:
  void fork(int threads, const void* callable, void (*call)(const void*, int)) const;

  int threads_ = 1;
  Bf16 bf16_ = Bf16::none;
  Mapping workspace_;
  std::vector<Worker> workers_ = std::vector<Worker>(1);
  std::vector<std::shared_ptr<const Buffer>> spares_;
  std::vector<std::unique_ptr<Context>> of_threads_;
};

}  // namespace covey::cpu
