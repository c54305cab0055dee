#include "cli/commands.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "report/reported_training.hpp"
#include "run/overwriting.hpp"

namespace covey {
namespace {

Status train_command(Invocation& call) {
  Run run;
  DeviceSettings device_settings;
  const Options out{option::text({"out", "RUN", "The run folder"}, run.folder)};
  if (!call.parse({.groups = {{"Training", options_of(run.settings)},
                              {"Launch", out + launch_options(run)},
                              {"Device", options_of(device_settings)}},
                   .required = {"model", "data", "out"}})) {
    return Status::done;
  }
  catch_stop_signals();
  run.guard = call.guard(run.launch.overwrite);
  run.launch.overwrite =
      is_still_to_overwrite(call.world(), run.launch.overwrite, run.folder + '/');
  run.settings.reading.progress = reading_progress_in(call.log());
  run.settings.reading.output = run.folder;
  enter_phase(Phase::loading, 0);
  prepare(call.world(), run);
  const Problem problem = load_problem(call.world(), run.settings, run.lineage);
  const Device device = open_device(call.world(), device_settings, call.log());
  describe(problem, call.log());
  const Outcome outcome = train_with_reports(device, problem, run, call.log());
  call.answer(with_training_noted(outcome.json(), run.launch, outcome.has_trained));
  return outcome.status;
}

}  // namespace

const Command kTrain{
    "train", "--model M --data PATH --out RUN [OPTIONS]",
    "Train a model; the same command again continues the run",
    "mpirun -n 4 covey train --model small-vgg --data images.h5 --out runs/first --momentum 0.9",
    train_command};

}  // namespace covey
