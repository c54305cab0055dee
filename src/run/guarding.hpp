#pragma once

#include "base/write_guard.hpp"
#include "run/settings.hpp"

/// Telling a WriteGuard which files the operands of commands stand for.
namespace covey {

void add_data(WriteGuard& guard, const std::string& path, const ReadOptions& reading);

/// A run folder or a file of weights, and the files that it was made from.
void add_run(WriteGuard& guard, const std::string& run);

/// The model, the data and the starting weights.
void add_training(WriteGuard& guard, const TrainSettings& settings);

/// All that a run in this existing folder writes or removes.
void claim_run_files(WriteGuard& guard, const std::string& folder);

}  // namespace covey
