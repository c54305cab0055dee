#pragma once

#include <ctime>

namespace covey {

/// These spare their many users the weight of <chrono>, and a signal handler may call them.
inline double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// The time of day, which may jump.
inline double seconds_since_1970() { return seconds_on(CLOCK_REALTIME); }
/// For durations: it never goes back.
inline double steady_seconds() { return seconds_on(CLOCK_MONOTONIC); }

}  // namespace covey
