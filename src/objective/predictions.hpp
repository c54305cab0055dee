#pragma once

#include <string>

#include "base/arrays.hpp"
#include "data/classes.hpp"

namespace covey {

/// Before the work is done, refuses a path that has neither ending, lies in no writable folder, or
/// is one of the `inputs`.
void check_predictions_path(const std::string& path, const std::vector<std::string>& inputs);

/// Writes (samples, classes) probabilities as .csv or .h5, with each sample's file if there are
/// any.
void write_predictions(const std::string& path, const Array& probabilities, const Classes& classes,
                       const std::vector<std::string>& files);

/// Writes `stem`.csv and `stem`.h5 likewise, with each sample's true class and the fold that held
/// it out.
void write_fold_predictions(const std::string& stem, const Array& probabilities,
                            const Classes& classes, const std::vector<std::int32_t>& truth,
                            const std::vector<Index>& folds);

/// A CSV field that spreadsheets show as this text and never run as a formula.
std::string csv_field(const std::string& text);

}  // namespace covey
