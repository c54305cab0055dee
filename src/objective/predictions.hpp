#pragma once

#include "base/write_guard.hpp"
#include "objective/outputs.hpp"

namespace covey {

/// Also refuses a path with none of the three endings.
void claim_predictions(WriteGuard& guard, const std::string& path);

/// Refuses a .csv for predictions that fit no table.
void check_predictions_kind(const std::string& path, const Outputs& outputs);
bool fit_a_table(const Outputs& outputs);

/// As .csv, .h5 or .npy. They are of the same samples, and there is one for each trained output.
/// The .npy of several has a record for each sample.
void write_predictions(const std::string& path, const Outputs& outputs,
                       const std::vector<Predictions>& predictions);

}  // namespace covey
