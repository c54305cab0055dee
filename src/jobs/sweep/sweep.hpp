#pragma once

#include "base/write_guard.hpp"
#include "jobs/job.hpp"
#include "run/settings.hpp"

namespace covey {

struct SweepSettings {
  std::string plan;  ///< the path of its file
  std::string folder;
  std::optional<Index> ranks_per_run;
  bool dry_run = false;
  LaunchSettings launch;  ///< of the runs that do not set their own
  DeviceSettings device;
  WriteGuard guard;  ///< with the inputs that the plan does not name
};

/// All but the plan, the launch's and the device's.
Options options_of(SweepSettings& settings);

/// Checks the whole plan, has groups of ranks do what is unfinished, and logs the ranked table.
/// Collective.
JobsOutcome sweep(const Group& world, SweepSettings settings, Log& log);

}  // namespace covey
