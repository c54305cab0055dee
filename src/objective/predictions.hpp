#pragma once

#include "base/write_guard.hpp"
#include "objective/objective.hpp"

namespace covey {

/// Also refuses a path with none of the three endings.
void claim_predictions(WriteGuard& guard, const std::string& path);

/// Refuses a .csv for predictions that fit no table.
void check_predictions_kind(const std::string& path, const Objective& objective);

/// As .csv, .h5 or .npy.
void write_predictions(const std::string& path, const Objective& objective,
                       const Predictions& predictions);

}  // namespace covey
