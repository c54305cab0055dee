#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "base/index.hpp"
#include "base/mapping.hpp"

namespace covey::cpu {

/// The instructions with which convolutions are to multiply in bf16.
enum class Bf16 : std::uint8_t { none, vectors, tiles };

/// What the kernels of one backend share: its threads, and memory for one kernel at a time.
class Context {
 public:
  /// For the calling thread alone.
  Context() = default;
  explicit Context(int threads, Bf16 bf16 = Bf16::none);

  int threads() const { return threads_; }
  Bf16 bf16() const { return bf16_; }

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
  std::vector<std::unique_ptr<Context>> of_threads_;
};

}  // namespace covey::cpu
