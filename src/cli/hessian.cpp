#include "hessian/hessian.hpp"

#include "cli/commands.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/launch/signals.hpp"

namespace covey {
namespace {

Status hessian_command(Invocation& call) {
  HessianSettings settings;
  DeviceSettings device_settings;
  const Options out{option::text(
      {"out", "FILE", "The results (default: hessian.h5 in the run folder)"}, settings.out)};
  if (!call.parse({.groups = {{"Data", options_of(settings.data)},
                              {"Results", result_options(settings)},
                              {"Launch", out + launch_options(settings)},
                              {"Device", options_of(device_settings)}},
                   .required = {"data"},
                   .operand = &settings.run})) {
    return Status::done;
  }

  catch_stop_signals();
  settings.guard = call.guard(settings.launch.overwrite);
  settings.data.reading.progress = reading_progress_in(call.log());
  const Device device = open_device(call.world(), device_settings, call.log());
  const HessianOutcome outcome = hessian(device, settings, call.log());
  call.answer(outcome.summary);
  return outcome.status;
}

}  // namespace

const Command kHessian{"hessian", "RUN --data PATH [OPTIONS]",
                       "Give the curvature of the loss: eigenvalues, trace, spectrum or matrix",
                       "mpirun -n 4 covey hessian runs/first --data images.h5 --top 5 --trace",
                       hessian_command};

}  // namespace covey
