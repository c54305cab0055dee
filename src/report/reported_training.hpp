#pragma once

#include "train/train.hpp"

namespace covey {

/// Trains the run, or continues it, with all that users expect to find afterwards: the log, the
/// metrics, TensorBoard's events and the HTML report. All ranks return or throw alike.
Outcome train_with_reports(const Device& device, const Problem& problem, const Run& run, Log& log);

}  // namespace covey
