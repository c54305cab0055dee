#include "train/exact_start.hpp"

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "kernels/transfer.hpp"
#include "train/stepper.hpp"

namespace covey {

std::optional<InstructionSet> instruction_set_of(const Group& group, const Run& run) {
  const std::optional<InstructionSet> stored = run.settings.exactness.instruction_set;
  if (!stored || !run.launch.accept_other_bits) return stored;
  return std::min(*stored, common_instruction_set(group));
}

void adapt_device(const Device& device, const Run& run, Log& log) {
  const TrainSettings& settings = run.settings;
  const std::optional<InstructionSet> set = instruction_set_of(device.group, run);
  keep_to(device, set,
          "; leave that node out, or give --accept-other-bits to go on with another fingerprint",
          log);
  const std::optional<Parts> parts = settings.exactness.parts_of(settings.batch_size, device.group);
  if (!parts) return;
  if (device.backend->traits().parameters == Type::f64) {
    throw AgreedError(Status::usage, "--exact is for the CPU and GPUs, not --device reference");
  }
  const int threads = device.backend->traits().on_host ? device.threads : 1;
  tell_of_parts(device.group, *parts, divide_up(settings.batch_size, settings.accumulate), threads,
                log);
}

std::uint32_t trial_step(const Device& device, const Problem& problem, TrainSettings settings) {
  // A script's samples may differ from launch to launch, and come only in order.
  const Problem tried =
      problem.train.feed ? random_problem({problem.description, problem.graph}, settings.batch_size)
                         : problem;
  settings.batch_size =
      divide_up(settings.batch_size, settings.accumulate * *settings.exactness.parts);
  settings.exactness.parts = settings.accumulate = 1;
  settings.steps_per_epoch = 1;  // so that the batch is full
  Checksum checksum;
  device.group.agree([&] {
    const Device alone = device.alone();
    const SampleStream stream = stream_of(tried, settings);
    Stepper stepper(alone, tried, stream, settings);
    stepper.load({initial_parameters(tried.layout, settings.seed), {}});
    stepper.queue(0, *settings.lr);
    for (const Tallies& row : stepper.collect()) {
      for (const Tallies::OfOutput& output : row.outputs) checksum.add<Tally>({&output.tally, 1});
    }
    checksum.add<float>(download<float>(*alone.backend, stepper.network().gradients));
    checksum.add<float>(stepper.parameters());
  });
  require_same_bits(device, checksum.value());
  return checksum.value();
}

}  // namespace covey
