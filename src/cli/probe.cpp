#include "train/probe.hpp"

#include "base/seal.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "formats/safetensors.hpp"
#include "run/guarding.hpp"
#include "train/train.hpp"

namespace covey {
namespace {

constexpr std::string_view kProbeKind = "probe";

Status probe_command(Invocation& call) {
  Run run;
  DeviceSettings device_settings;
  std::string file;
  bool is_plain = false;
  const Options own{
      option::text({"out", "RUN", "A run that has read this data before; it is not changed"},
                   run.folder),
      option::text({"arrays", "FILE", "The .safetensors to write"}, file),
      option::toggle("plain", "Leave out the layers that distort samples in training", is_plain)};
  if (!call.parse({.groups = {{"Training", options_of(run.settings)},
                              {"Launch", own + launch_options(run)},
                              {"Device", options_of(device_settings)}},
                   .required = {"model", "data", "arrays"}})) {
    return Status::done;
  }
  const Group& world = call.world();
  world.on_chief([&] {
    WriteGuard guard = call.guard(run.launch.overwrite);
    add_training(guard, run.settings);
    guard.claim(file, is_sealed(file, kProbeKind));
  });
  run.settings.reading.output = run.folder;
  run.settings.reading.feeding.takes_only_sample = true;
  enter_phase(Phase::loading, 0);
  prepare(world, run);
  const Problem problem = load_problem(world, run.settings, run.lineage);
  const Device device = open_device(world, device_settings, call.log());
  enter_phase(Phase::evaluating, 0);
  world.on_chief([&] {
    const auto [arrays, facts] = probe(device, problem, run.settings, is_plain);
    write_sealed(file, kProbeKind, encode_safetensors(arrays, {}));
    call.log().line("wrote {} to {}", counted(std::ssize(arrays), "array"), file);
    call.answer(facts);
  });
  return Status::done;
}

}  // namespace

const Command kProbe{"probe", "--model M --data PATH --arrays FILE [OPTIONS]",
                     "Write a few samples' outputs and gradients, to compare with a framework",
                     "covey probe --model mine.onnx --data images.h5 --arrays probe.safetensors",
                     probe_command};

}  // namespace covey
