#include "jobs/sweep/sweep.hpp"

#include "cli/commands.hpp"
#include "cluster/launch/signals.hpp"

namespace covey {
namespace {

Status sweep_command(Invocation& call) {
  SweepSettings settings;
  if (!call.parse({.groups = {{"Sweep", options_of(settings)},
                              {"Launch", options_of(settings.launch)},
                              {"Device", options_of(settings.device)}},
                   .operand = &settings.plan})) {
    return Status::done;
  }
  catch_stop_signals();
  settings.guard = call.guard(settings.launch.overwrite);
  const JobsOutcome outcome = sweep(call.world(), settings, call.log());
  call.answer(outcome.json);
  return outcome.conclude();
}

}  // namespace

const Command kSweep{"sweep", "PLAN.toml --out DIR [OPTIONS]",
                     "Run a plan's jobs on groups of ranks, and rank their results",
                     "mpirun -n 8 covey sweep plan.toml --out runs/rates --ranks-per-run 2",
                     sweep_command};

}  // namespace covey
