#pragma once

#include <array>

#include "cluster/watchdog/watchdog.hpp"
#include "kernels/backend.hpp"

namespace covey {

/// Waits in a way that the watchdog does not take for work, so that it notices a device that hangs.
inline void wait_for(Backend& backend, Fence fence) {
  const Waiting waiting;
  backend.wait(fence);
}

/// Two pieces of staging memory, so that the host can fill one while the other is being copied.
class Outbox {
 public:
  Outbox(Backend& backend, Index size, Type type)
      : backend_(&backend),
        slots_{backend.allocate_staging(size, type), backend.allocate_staging(size, type)} {
    constexpr std::size_t kSlowToCross = 1 << 18;  // bytes
    if (backend.traits().on_host || slots_[0].tensor().bytes() < kSlowToCross) return;
    for (Buffer& landing : landings_) landing = backend.allocate(size, type);
    copied_.fill(backend.fence());
  }

  /// Lets `fill(staged)` write values for `to`, and queues their copy.
  template <class Fill>
  void send(const Tensor& to, const Fill& fill) {
    turn_ = 1 - turn_;
    wait_for(*backend_, copied_[turn_]);
    const Tensor staged = slots_[turn_].tensor().slice({0, to.size});
    fill(staged);
    const Tensor landing = landings_[turn_].tensor().slice({0, to.size});
    if (landing) backend_->copy_ahead(staged, landing);
    backend_->copy(landing ? landing : staged, to);
    copied_[turn_] = backend_->fence();
  }

 private:
  Backend* backend_;
  std::array<Buffer, 2> slots_;
  /// Where large values wait on a GPU, so that they can cross while the step before theirs runs.
  std::array<Buffer, 2> landings_;
  std::array<Fence, 2> copied_{};
  int turn_ = 0;
};

/// The way back: results are read a turn late, so that the backend always has work queued.
/// At most two parcels may be on their way.
class Inbox {
 public:
  Inbox(Backend& backend, Index size, Type type)
      : backend_(&backend),
        slots_{backend.allocate_staging(size, type), backend.allocate_staging(size, type)} {}

  /// Queues a copy of `from` to the end of the present parcel.
  void add(const Tensor& from) {
    Index& size = sizes_[sealed_ % 2];
    backend_->copy(from, slots_[sealed_ % 2].tensor().slice({size, size + from.size}));
    size += from.size;
  }
  void seal() { arrived_[sealed_++ % 2] = backend_->fence(); }

  /// Waits for the oldest parcel. It is valid until the next call of `add`.
  Tensor receive() {
    const Index turn = received_++ % 2;
    wait_for(*backend_, arrived_[turn]);
    return slots_[turn].tensor().slice({0, std::exchange(sizes_[turn], 0)});
  }

 private:
  Backend* backend_;
  std::array<Buffer, 2> slots_;
  std::array<Fence, 2> arrived_{};
  std::array<Index, 2> sizes_{};
  Index sealed_ = 0;
  Index received_ = 0;
};

}  // namespace covey
