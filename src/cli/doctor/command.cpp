#include "cli/doctor/diagnosis.hpp"

#include "cli/commands.hpp"

namespace covey {
namespace {

Status doctor_command(Invocation& call) {
  DeviceSettings settings;
  if (!call.parse({.groups = {{"Device", options_of(settings)}}})) return Status::done;
  const Diagnosis diagnosis = examine(call.world(), settings);
  describe(diagnosis, call.log());
  call.answer(to_json(diagnosis));
  return Status::done;
}

}  // namespace

const Command kDoctor{"doctor", "[OPTIONS]", "Check the launcher, binding, network and GPUs",
                      "srun --mpi=pmix --nodes 2 covey doctor", doctor_command};

}  // namespace covey
