#pragma once

#include <map>

#include "base/property.hpp"
#include "base/text.hpp"

namespace covey {

/// The first is the default.
enum class JobCommand : std::uint8_t { train, eval, hessian };
inline constexpr std::array<std::string_view, 3> kJobCommandNames{"train", "eval", "hessian"};

inline std::string command_text(JobCommand command) {
  return std::string(name_of(command, kJobCommandNames));
}

/// One run of a plan, with its defaults filled in and its point of the grid chosen.
struct PlannedRun {
  std::string name;  ///< also that of its folder
  JobCommand command = JobCommand::train;
  Property options;  ///< a table, whose place is the run's
  Property grid;     ///< those of the options that come from a grid
};

/// The names of each command's options.
using PlanCommands = std::map<JobCommand, std::vector<std::string>>;

inline constexpr Index kMostRuns = 10'000;

/// The runs in the order of the file, with the last option of a grid changing fastest. Refuses a
/// mistake in the plan's structure with its line; the options' values are not looked at.
std::vector<PlannedRun> expand_plan(const Property& plan, const PlanCommands& commands);

/// A value as one would type it after a flag.
std::string spelling_of(const Property& value);

}  // namespace covey
