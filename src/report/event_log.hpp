#pragma once

#include <functional>
#include <string>

#include "base/json.hpp"
#include "run/run_folder.hpp"

/// The metrics and the journal: events as JSON, one a line, each with its step.
namespace covey {

/// Drops the events that came after `progress`, since the run is about to repeat them.
const GrowingFile& open_event_log(RunFolder& folder, const std::string& name,
                                  const Progress& progress);

/// Visits each line of such a file, if it exists. A damaged line is null.
void for_each_event(const std::string& path, const std::function<void(const Json&)>& visit);

}  // namespace covey
