#include "train/train.hpp"

#include "cli/commands.hpp"
#include "cluster/signals.hpp"
#include "cluster/watchdog.hpp"
#include "train/trace.hpp"

namespace covey {
namespace {

Status train_command(Invocation& call) {
  Run run;
  DeviceSettings device_settings;
  Options launch = options_of(run.launch);
  launch.insert(launch.begin(), option::text({"out", "RUN", "The run folder"}, run.folder));
  launch.push_back(trace_option(run.trace));
  if (!call.parse({.groups = {{"Training", options_of(run.settings)},
                              {"Launch", launch},
                              {"Device", options_of(device_settings)}},
                   .required = {"model", "data", "out"}})) {
    return Status::done;
  }
  call.world().agree([&] { complete(run.settings); });

  catch_stop_signals();
  enter_phase(Phase::loading, 0);
  const Problem problem = load_problem(call.world(), run.settings);
  const Device device = open_device(call.world(), device_settings, call.log());
  describe(problem, call.log());
  const auto [status, progress] = train(device, problem, run, call.log());
  call.answer(Json::object({{"finished", Json::boolean(status == Status::done)},
                            {"step", progress.step},
                            {"epoch", progress.epoch},
                            {"train_loss", progress.train.mean_loss()},
                            {"train_accuracy", progress.train.accuracy()},
                            {"val_loss", progress.validation.mean_loss()},
                            {"val_accuracy", progress.validation.accuracy()},
                            {"val_samples", static_cast<Index>(progress.validation.samples)}}));
  return status;
}

}  // namespace

const Command kTrain{
    "train", "--model M --data PATH --out RUN [OPTIONS]",
    "Train a model; the same command again continues the run",
    "mpirun -n 4 covey train --model small-vgg --data images.h5 --out runs/first --momentum 0.9",
    train_command};

}  // namespace covey
