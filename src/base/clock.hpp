#pragma once

#include <ctime>

namespace covey {

/// The time of day, which may jump; Stopwatch is for durations. A signal handler may call it.
inline double seconds_since_1970() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace covey
