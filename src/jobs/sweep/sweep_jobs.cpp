#include "jobs/sweep/sweep_jobs.hpp"

#include <algorithm>
#include <variant>

#include "base/files.hpp"
#include "base/toml.hpp"

namespace covey {
namespace {

/// What a run asks for: a type for each command.
using Order = std::variant<Run, Inference, HessianSettings>;

Order blank_order(JobCommand command, const LaunchSettings& launch) {
  if (command == JobCommand::eval) return Inference{};
  if (command == JobCommand::hessian) return HessianSettings{.launch = launch};
  return Run{.settings = {.is_ranked = true}, .launch = launch};
}

/// The option that names the weights that it starts from.
std::string& input_of(Run& run) { return run.settings.init; }
std::string& input_of(Inference& evaluation) { return evaluation.run; }
std::string& input_of(HessianSettings& settings) { return settings.run; }

Options own_options(Run& run) { return options_of(run); }

template <class Reading>
Options own_options(Reading& reading) {
  return Options{option::text({"run"}, input_of(reading))} + options_of(reading);
}

Options options_of(Order& order, DeviceSettings& device) {
  return std::visit([](auto& kind) { return own_options(kind); }, order) + options_of(device);
}

PlanCommands plan_commands() {
  PlanCommands commands;
  for (std::size_t i = 0; i < kJobCommandNames.size(); ++i) {
    const auto command = JobCommand(i);
    Order order = blank_order(command, {});
    DeviceSettings device;
    for (const Option& option : options_of(order, device)) commands[command].push_back(option.name);
  }
  return commands;
}

void check_required(const PlannedRun& run) {
  for (const char* key : {run.command == JobCommand::train ? "model" : "run", "data"}) {
    const Property* value = run.options.find(key);
    if (value == nullptr || spelling_of(*value).empty()) refuse("{} is missing", key);
  }
}

/// Refuses a path in the folder of a training run that is not there and that it will not write.
void check_file(const Job& source, bool has_best, const std::string& path) {
  const std::string file = path_within(source.folder, path).value_or(path);
  if (file == "best.h5/" && !has_best) {
    refuse("{} has no validation data, so it writes no best.h5", source.name);
  }
  const bool is_checkpoint = file.starts_with("checkpoints/step-") && file.ends_with(".h5/");
  if (file.empty() || file == "model.h5/" || file == "best.h5/" || is_checkpoint) return;
  if (!exists(path)) {
    refuse("{} does not write {}; its weights are in model.h5, best.h5 and checkpoints/step-N.h5",
           source.name, path);
  }
}

/// Makes the jobs of one plan, in its order.
class Lister {
 public:
  Lister(const Group& world, const std::vector<PlannedRun>& runs, const SweepSettings& settings)
      : world_(world), runs_(runs), settings_(settings) {}

  void add(std::size_t index, JobList& list) const {
    const PlannedRun& run = runs_[index];
    Job job{
        .name = run.name, .folder = settings_.folder + '/' + run.name, .device = settings_.device};
    Order order = blank_order(run.command, settings_.launch);
    world_.agree([&] { configure(run.options, options_of(order, job.device)); });
    try {
      world_.agree([&] {
        check_required(run);
        std::visit([&](auto& kind) { job.needs = link(input_of(kind), index, list); }, order);
      });
      std::visit([&](const auto& kind) { list.add(job, kind); }, order);
    } catch (const AgreedError& error) {
      throw AgreedError(error.status(),
                        fmt::format("{}: in {}: {}", run.options.place, run.name, error.what()));
    }
  }

 private:
  /// If `input` begins with the name of one of the runs, or lies in its folder, returns which, and
  /// makes `input` a path.
  std::optional<std::size_t> link(std::string& input, std::size_t reader,
                                  const JobList& list) const {
    if (input.empty()) return std::nullopt;
    const auto run_of = [&](const std::string& path) {
      return std::ranges::find(runs_, path.substr(0, path.find('/')), &PlannedRun::name);
    };
    auto source = run_of(input);
    if (source != runs_.end()) {
      input = settings_.folder + '/' + input;
    } else if (const auto inner = path_within(settings_.folder, input)) {
      source = run_of(*inner);
    }
    if (source == runs_.end()) return std::nullopt;
    const auto index = static_cast<std::size_t>(source - runs_.begin());
    if (index >= reader) refuse("it reads {}, so that must come before it", source->name);
    if (source->command != JobCommand::train)
      refuse("it reads {}, which trains no model", source->name);
    check_file(list.jobs()[index], list.has_best(index), input);
    return index;
  }

  const Group& world_;
  const std::vector<PlannedRun>& runs_;
  const SweepSettings& settings_;
};

}  // namespace

// One rank reads the file, so that an edit during start-up cannot give ranks different plans.
std::vector<PlannedRun> read_plan(const Group& world, const std::string& path) {
  std::string text;
  world.on_chief([&] { text = read_file(path, kMostTomlBytes); });
  world.broadcast(text);
  std::vector<PlannedRun> runs;
  world.agree([&] { runs = expand_plan(parse_toml(text, path), plan_commands()); });
  return runs;
}

void list_jobs(const Group& world, const std::vector<PlannedRun>& runs,
               const SweepSettings& settings, JobList& list) {
  const Lister lister(world, runs, settings);
  for (std::size_t index = 0; index < runs.size(); ++index) lister.add(index, list);
}

}  // namespace covey
