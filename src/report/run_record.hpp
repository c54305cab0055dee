#pragma once

#include <string>

#include "objective/scorecard.hpp"
#include "report/history.hpp"
#include "run/settings.hpp"

/// Reading a run folder for its report. None of this needs the lease, so the run may be going on.
namespace covey {

bool is_run_folder(const std::string& path);

TrainSettings read_settings(const std::string& folder);
RunRecord read_run_record(const std::string& folder);
/// Null if there is none that this Covey can read.
std::unique_ptr<Scorecard> read_scorecard(const std::string& folder);

/// What a report calls a folder: the last part of its path.
std::string title_of(const std::string& folder);

}  // namespace covey
