#pragma once

#include <chrono>

namespace covey {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  /// Starts again, and returns the seconds so far.
  double lap() {
    const double so_far = seconds();
    start_ = Clock::now();
    return so_far;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace covey
