#include <cmath>

#include "base/error.hpp"
#include "cli/doctor/checks.hpp"
#include "formats/model_tasks.hpp"
#include "train/problem.hpp"
#include "train/stepper.hpp"

namespace covey {
namespace {

// It is smooth, because at the kink of a ReLU or a max pool, rounding decides where a gradient
// goes.
constexpr auto kNetwork = R"(layers = [
  { type = "conv", filters = 8, kernel = 3, padding = 1, bias = false },
  { type = "batch_norm", activation = "silu" },
  { type = "conv", filters = 16, kernel = 3, stride = 2, padding = "same", activation = "tanh" },
  { type = "avg_pool", kernel = 2 },
  { type = "flatten" },
  { type = "dropout", rate = 0.1 },
  { type = "dense", units = "classes" },
])";

/// How the trained weights change in the first step.
std::vector<double> first_step(const Device& device) {
  const TrainSettings settings{.batch_size = 16, .lr = 1, .augment = {.flip = true, .crop = true}};
  const ModelFile model = ModelFile::of_toml("the doctor's network", kNetwork);
  const Graph graph = read_graph(model, ModelEnds::of(Shape{12, 12, 3}, 10));
  const Problem problem =
      random_problem({assumed_description(model, graph, {}), graph}, settings.batch_size);
  const SampleStream stream = stream_of(problem, settings);
  const std::vector<float> before = initial_parameters(problem.layout, settings.seed);

  Stepper stepper(device, problem, stream, settings);
  // The second time, a backend that records its steps replays the recording.
  for (int time = 0; time < 2; ++time) {
    stepper.load({before, {}});
    stepper.queue(0, *settings.lr);
    stepper.collect();
  }
  const std::vector<float> after = stepper.parameters();
  std::vector<double> change(problem.layout.trained().size());
  for (std::size_t i = 0; i < change.size(); ++i) change[i] = after[i] - before[i];
  return change;
}

/// Infinite rather than NaN, so that it survives taking the largest.
double relative_distance(const std::vector<double>& actual, const std::vector<double>& expected) {
  double distance = 0;
  double length = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    distance = std::hypot(distance, actual[i] - expected[i]);
    length = std::hypot(length, expected[i]);
  }
  return std::isnan(distance) ? INFINITY : distance / length;
}

/// Says how the step went.
std::string try_a_step(const Group& world, const RankResources& resources, Findings& findings) {
  Log silent;
  const Device gpu = open_device(world, resources, silent);
  const Device cpu =
      open_device(Group(), RankResources{{.device = DeviceKind::cpu}, resources.placement}, silent);
  const double difference = world.max(relative_distance(first_step(gpu), first_step(cpu)));
  const Precision precision = resources.settings.precision;
  const double limit = precision == Precision::fp32   ? 1e-4
                       : precision == Precision::tf32 ? 1e-2
                                                      : 5e-2;
  if (difference > limit) {
    findings.problems.push_back(fmt::format(
        "the GPUs' step should be within {:.0e} of the CPU's; train with --device cpu, and run "
        "jobs/gpu-check.sh to see which kernel is wrong",
        limit));
  }
  return fmt::format("{}; a training step differs from the CPU's by {:.1e}",
                     gpu.backend->traits().description, difference);
}

}  // namespace

void check_gpus(const Group& world, const RankResources& resources, Findings& findings) {
  const GpuPlacement& gpus = resources.gpus;
  std::vector<std::string>& problems = findings.problems;
  problems.insert(problems.end(), gpus.warnings.begin(), gpus.warnings.end());
  if (gpus.plugin == nullptr && resources.settings.device == DeviceKind::cuda)
    problems.push_back(gpus.missing);
  std::string verdict = gpus.missing;
  try {
    if (gpus.plugin != nullptr) verdict = try_a_step(world, resources, findings);
  } catch (const AgreedError& error) {
    problems.emplace_back(error.what());
  }
  findings.note("gpu", verdict, Json::object({{"gpu", verdict}}));
}

}  // namespace covey
