#pragma once

#include <vector>

#include "base/stopwatch.hpp"
#include "base/timeline.hpp"
#include "kernels/backend.hpp"

namespace covey {

/// Compiled kernels in the order that they run.
class Sequence {
 public:
  void add(Kernel kernel, Activity activity) {
    steps_.push_back({std::move(kernel), std::move(activity)});
  }

  /// Lets the backend replay the kernels so far as one.
  void record(Backend& backend) {
    recorded_ = backend.record([direct = *this] { direct.run(); });
  }

  void run() const {
    if (recorded_) return recorded_();
    for (const Step& step : steps_) step.kernel();
  }

  /// Waits for each kernel in order to time it.
  void run(Backend& backend, Timeline& timeline) const {
    for (const Step& step : steps_) {
      const double begin = steady_seconds();
      step.kernel();
      backend.finish();
      timeline.record(step.activity, begin, steady_seconds());
    }
  }

 private:
  struct Step {
    Kernel kernel;
    Activity activity;
  };

  std::vector<Step> steps_;
  Kernel recorded_;
};

}  // namespace covey
