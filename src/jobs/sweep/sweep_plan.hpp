#pragma once

#include "base/toml.hpp"

namespace covey {

/// One run of a plan, with its defaults filled in and its point of the grid chosen.
struct PlannedRun {
  std::string name;  ///< also that of its folder
  std::string command;
  Toml options;  ///< a table, whose place is the run's
  Toml grid;     ///< those of the options that come from a grid
};

/// The commands that a plan may use, the default first, and the names of their options.
using PlanCommands = std::vector<std::pair<std::string_view, std::vector<std::string>>>;

inline constexpr Index kMostRuns = 10'000;

/// The runs in the order of the file, with the last option of a grid changing fastest. Refuses a
/// mistake in the plan's structure with its line; the options' values are not looked at.
std::vector<PlannedRun> expand_plan(const Toml& plan, const PlanCommands& commands);

/// A value as one would type it after a flag.
std::string spelling_of(const Toml& value);

}  // namespace covey
