#pragma once

#include <functional>

#include "inference/trained_model.hpp"
#include "run/checkpointer.hpp"

/// Writing report.html for one run. These calls are collective.
namespace covey {

/// Writes the report of the run folder `request.run` to `out`. Its classes are scored on
/// `request.data`, or without a path there on the run's validation data.
void write_report(const Device& device, const Inference& request, const std::string& out, Log& log);

/// Gives a finished run of `problem` a report if it has none: its job may have been killed just
/// after saving the model. A failure is only a warning.
void supply_missing_report(const Device& device, const Problem& problem, const std::string& folder,
                           Index batch_size, Log& log);

/// Writes the report at the end of a launch, from the last scores of `validation`, which were those
/// of `scored_step`. `validation` is null if the run has no such data.
void write_closing_report(const Group& group, const Checkpointer& checkpointer,
                          const Problem& problem, const Evaluator* validation, Index scored_step);

/// Runs `write`, and says where the report of `folder` is. The work that it reports on is done and
/// safe, so a failure is only a warning.
void try_report(const std::string& folder, Log& log, const std::function<void()>& write);

}  // namespace covey
