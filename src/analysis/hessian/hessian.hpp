#pragma once

#include "analysis/hessian/settings.hpp"
#include "base/error.hpp"
#include "base/json.hpp"

namespace covey {

/// What all ranks learn of a Hessian job. The answers are empty if it stopped early.
struct HessianOutcome {
  Status status = Status::done;
  std::vector<double> eigenvalues;  ///< the largest first
  std::optional<double> trace;
  Json summary;  ///< what --json prints
};

/// Runs a Hessian job on the device's group, or continues it, and logs and writes its results.
/// It stops, with a checkpoint, once stop_requested() is true. Collective; its errors are agreed.
HessianOutcome hessian(const Device& device, HessianSettings settings, Log& log);

}  // namespace covey
