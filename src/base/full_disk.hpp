#pragma once

#include <cerrno>
#include <functional>
#include <thread>

#include "base/stopwatch.hpp"

namespace covey {

/// Whether a write failed for want of room, which on a shared disk may soon be there again.
inline bool is_disk_full(int error) { return error == ENOSPC || error == EDQUOT; }

/// Calls `attempt`, which sets errno if it fails. While the disk is full it tries again, for some
/// seconds.
inline bool outwait_full_disk(const std::function<bool()>& attempt) {
  constexpr double kPatience = 10;
  for (const Stopwatch waited; !attempt();
       std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (!is_disk_full(errno) || waited.seconds() > kPatience) return false;
  }
  return true;
}

}  // namespace covey
