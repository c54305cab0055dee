#pragma once

#include "jobs/job_list.hpp"
#include "jobs/sweep/sweep.hpp"
#include "jobs/sweep/sweep_plan.hpp"

namespace covey {

/// Reads the plan's file. Collective.
std::vector<PlannedRun> read_plan(const Group& world, const std::string& path);

/// Adds a job for each run, or refuses with the run's name and line. Collective.
void list_jobs(const Group& world, const std::vector<PlannedRun>& runs,
               const SweepSettings& settings, JobList& list);

}  // namespace covey
