#include <array>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cluster/ucx_hooks.hpp"
#include "cluster/world.hpp"

namespace covey {
namespace {

[[gnu::used, gnu::section(".preinit_array")]] constexpr auto* kBeforeLibraries = skip_ucx_hooks;

constexpr std::array kCommands{&kTrain, &kEval, &kPredict, &kHessian, &kSummary, &kBench, &kDoctor};

std::string overview() {
  std::string text =
      "Covey trains convolutional networks on all the ranks that mpirun or srun starts.\n\n"
      "Usage:\n  [mpirun -n RANKS | srun --mpi=pmix] covey COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command* command : kCommands)
    text += fmt::format("  {:<10}{}\n", command->name, command->purpose);
  return text + "\nSee covey COMMAND --help, and covey --version.\n";
}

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
  return static_cast<int>(covey::run_in_world(
      [&](const covey::Group& world) { return covey::dispatch(arguments, world); }));
}
