#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "hessian/settings.hpp"

namespace covey {

/// What all ranks learn of a Hessian job.
struct HessianOutcome {
  Status status = Status::done;
  Json summary;  ///< what --json prints
};

/// Refuses, without a device, the questions that this model and data cannot answer.
void check_hessian(HessianSettings settings, Graph graph, SampleSet data);

/// Runs a Hessian job on the device's group, or continues it, and logs and writes its results.
/// It stops, with a checkpoint, once stop_requested() is true. Collective; its errors are agreed.
HessianOutcome hessian(const Device& device, HessianSettings settings, Log& log);

}  // namespace covey
