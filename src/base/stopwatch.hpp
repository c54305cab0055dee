#pragma once

#include <ctime>
#include <utility>

namespace covey {

/// Seconds on a clock that never goes back. It spares its many users the weight of <chrono>.
inline double steady_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

class Stopwatch {
 public:
  double seconds() const { return steady_seconds() - start_; }

  /// Starts again, and returns the seconds so far.
  double lap() {
    const double before = std::exchange(start_, steady_seconds());
    return start_ - before;
  }

 private:
  double start_ = steady_seconds();
};

}  // namespace covey
