#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/launch/spinning.hpp"
#include "cluster/launch/world.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

constexpr std::array kCommands{&kTrain,    &kEval,  &kPredict, &kPack,   &kExport,
                               &kCrossval, &kSweep, &kHessian, &kReport, &kSummary,
                               &kProbe,    &kBench, &kDoctor};

std::string overview() {
  std::string text =
      "Covey trains convolutional networks on all the ranks that mpirun or srun starts.\n\n"
      "Usage:\n  [mpirun -n RANKS | srun --mpi=pmix] covey COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command* command : kCommands)
    text += fmt::format("  {:<10}{}\n", command->name, command->purpose);
  return text + "\nSee covey COMMAND --help, and covey --version.\n";
}

/// MPI starts before the options are parsed, and the watchdog is at work then already.
void set_early_stall_timeout(std::span<const char* const> arguments) {
  constexpr std::string_view kFlag = "--stall-timeout";
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    std::string word = arguments[i];
    if (word == kFlag && i + 1 < arguments.size()) word += fmt::format("={}", arguments[i + 1]);
    if (!word.starts_with(kFlag) || word.size() == kFlag.size()) continue;
    try {
      // Starting takes longer than a short timeout for steps allows.
      const double seconds = option::parse_duration("stall-timeout", word.substr(kFlag.size() + 1));
      if (seconds == 0 || seconds > kDefaultStallTimeout) set_stall_timeout(seconds);
    } catch (const Error&) {
      return;  // the command's parser reports it, once
    }
  }
}

/// Runs before any library is initialised. UCX takes a third of a second over that, and Slurm's
/// request to stop may come then.
void before_libraries(int argc, char** argv, char** environment) {
  restart_with_short_spins(argv, environment);
  constexpr std::array kCanContinue{&kTrain, &kCrossval, &kSweep, &kHessian};
  hold_stop_signals(argc > 1 && std::ranges::count(kCanContinue, argv[1], &Command::name) > 0);
}

[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kFirstCall = &before_libraries;

Status dispatch(std::span<const char* const> arguments, const Group& world) {
  const std::string_view word = arguments.empty() ? "" : arguments.front();
  if (word == "--version" || word == "--help" || word == "-h" || word == "help") {
    if (world.is_chief())
      fmt::print("{}", word == "--version" ? "covey " COVEY_VERSION "\n" : overview());
    return Status::done;
  }
  if (word.empty()) refuse("the command is missing\n\n{}", overview());
  std::vector<std::string_view> names;
  names.reserve(kCommands.size());
  for (const Command* command : kCommands) names.push_back(command->name);
  const Command& command = *kCommands[choose(word, names, "command")];
  Invocation invocation(command, arguments, world);
  return command.run(invocation);
}

}  // namespace
}  // namespace covey

int main(int argc, char** argv) {
  const std::span<const char* const> arguments(argv + 1, argv + argc);
  covey::set_early_stall_timeout(arguments);
  return static_cast<int>(covey::run_in_world(
      [&](const covey::Group& world) { return covey::dispatch(arguments, world); }));
}
