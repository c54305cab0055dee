#pragma once

#include <span>

#include "jobs/job_record.hpp"

namespace covey {

/// What has become of the runs in a folder: those of its results.json, or else all that it holds.
/// Refuses a folder that has none.
std::vector<JobRecord> records_in(const std::string& folder);

/// Writes a report that compares these runs of `folder`, as folds if that is what they are.
void write_comparison(const std::string& folder, std::span<const JobRecord> records,
                      const std::string& out);

}  // namespace covey
