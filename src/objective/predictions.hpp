#pragma once

#include "objective/objective.hpp"

namespace covey {

/// Before the work is done, refuses a path that has neither ending, lies in no writable folder, or
/// is one of the `inputs`.
void check_predictions_path(const std::string& path, const std::vector<std::string>& inputs);

/// Refuses a .csv for predictions that fit no table.
void check_predictions_kind(const std::string& path, const Objective& objective);

/// As .csv, .h5 or .npy.
void write_predictions(const std::string& path, const Objective& objective,
                       const Predictions& predictions);

}  // namespace covey
