#pragma once

#include <utility>

#include "base/clock.hpp"

namespace covey {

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
