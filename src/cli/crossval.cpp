#include "jobs/crossval/crossval.hpp"

#include "cli/commands.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/launch/signals.hpp"

namespace covey {
namespace {

Status crossval_command(Invocation& call) {
  Run run;
  DeviceSettings device;
  const Options out{
      option::text({"out", "DIR", "The folder of the folds and results"}, run.folder)};
  if (!call.parse({.groups = {{"Training", options_of(run.settings)},
                              {"Launch", out + launch_options(run)},
                              {"Device", options_of(device)}},
                   .required = {"folds", "model", "data", "out"}})) {
    return Status::done;
  }
  catch_stop_signals();
  run.guard = call.guard(run.launch.overwrite);
  run.settings.reading.progress = reading_progress_in(call.log());
  run.settings.reading.output = run.folder;
  const JobsOutcome outcome = cross_validate(call.world(), run, device, call.log());
  call.answer(outcome.json);
  return outcome.conclude();
}

}  // namespace

const Command kCrossval{
    "crossval", "--folds K --model M --data PATH --out DIR [OPTIONS]",
    "Train K folds side by side, or one --fold alone, and collect their scores",
    "mpirun -n 10 covey crossval --folds 5 --model small-vgg --data images.h5 --out runs/folds",
    crossval_command};

}  // namespace covey
