#include "cluster/launch/launcher.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/mapping.hpp"
#include "base/text.hpp"
#include "cluster/launch/environment.hpp"

namespace covey {
namespace {

/// A launcher that puts the rank and the counts in these variables.
Launch read_launch(Launcher launcher, const char* rank, const char* ranks, const char* local) {
  const auto count = number_variable(ranks);
  return {.launcher = launcher,
          .ranks = count,
          .rank = number_variable(rank, 0).value_or(0),
          .on_one_node = count && count == number_variable(local),
          .ranks_on_node = number_variable(local).value_or(1)};
}

Launch read_srun(Launcher launcher) {
  const std::string_view ranks_here = has_variable("SLURM_GTIDS") ? std::getenv("SLURM_GTIDS") : "";
  return {.launcher = launcher,
          .ranks = number_variable("SLURM_STEP_NUM_TASKS"),
          .rank = number_variable("SLURM_PROCID", 0).value_or(0),
          .on_one_node = number_variable("SLURM_STEP_NUM_NODES") == 1,
          .ranks_on_node = 1 + static_cast<int>(std::ranges::count(ranks_here, ','))};
}

// A batch script that was submitted from inside a step inherits that step's count, and under
// `srun --preserve-env` the counts differ too; but PMIx names the job that it serves.
bool is_slurm_task() {
  const char* served = std::getenv("PMIX_NAMESPACE");
  const std::string this_job =
      fmt::format("slurm.pmix.{}.", number_variable("SLURM_JOB_ID").value_or(0));
  if (served != nullptr && std::string_view(served).starts_with(this_job)) return true;
  const auto tasks = number_variable("SLURM_STEP_NUM_TASKS");
  return tasks && tasks == number_variable("SLURM_NTASKS");
}

// The tasks of an srun that is typed in such a shell inherit its variables, but not its terminal.
bool is_slurm_shell() {
  return has_variable("SLURM_PTY_PORT") && number_variable("SLURM_PROCID", 0) == 0 &&
         number_variable("SLURM_TASK_PID") != getpid() &&
         Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC));
}

bool has_other_launcher() {
  constexpr std::array kMarks{"PMIX_RANK",   "PMI_RANK",    "PMI_PORT",
                              "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_RANK"};
  return std::ranges::any_of(kMarks, has_variable);
}

std::string own_command() {
  std::vector<std::string> words;
  std::ifstream arguments("/proc/self/cmdline");
  for (std::string word; std::getline(arguments, word, '\0');) words.push_back(word);
  return shell_command(words);
}

/// The mpirun that was built or installed with this program.
std::string own_mpirun() {
  std::error_code error;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / "mpirun";
  return shell_command(std::array{exists(beside, error) ? beside.string() : "mpirun"});
}

}  // namespace

// Launchers nest, and the inner one's processes inherit the variables of the outer. So the order
// is from the inside out: mpirun may run within srun, but not the other way round.
Launch detect_launch() {
  if (number_variable("COVEY_ALONE")) return {};
  if (has_variable("OMPI_COMM_WORLD_SIZE")) {
    return read_launch(Launcher::open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                       "OMPI_COMM_WORLD_LOCAL_SIZE");
  }
  if (has_variable("MPI_LOCALNRANKS")) {
    const char* rank = has_variable("PMI_RANK") ? "PMI_RANK" : "PMI_ID";
    return read_launch(Launcher::hydra, rank, "PMI_SIZE", "MPI_LOCALNRANKS");
  }
  if (has_variable("TORCHELASTIC_RUN_ID")) {
    return read_launch(Launcher::torchrun, "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE");
  }
  if (is_slurm_shell()) return {};
  if (is_slurm_task()) {
    if (has_variable("PMI_FD")) return read_srun(Launcher::srun_pmi2);
    if (has_variable("PMIX_NAMESPACE")) return read_srun(Launcher::srun_pmix);
    if (!has_other_launcher()) return read_srun(Launcher::srun_plain);
  } else if (has_variable("SLURM_STEP_NUM_TASKS") && !has_variable("PMI_FD")) {
    return {};
  }
  if (!has_other_launcher()) return {};
  const char* rank = has_variable("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK";
  return read_launch(Launcher::other, rank, "PMI_SIZE", "PMI_LOCAL_SIZE");
}

std::string_view launcher_name(Launcher launcher) {
  switch (launcher) {
    case Launcher::none: return "none";
    case Launcher::hydra: return "MPICH's mpirun";
    case Launcher::open_mpi: return "Open MPI's mpirun";
    case Launcher::srun_pmix: return "srun --mpi=pmix";
    case Launcher::srun_pmi2: return "srun --mpi=pmi2";
    case Launcher::srun_plain: return "srun --mpi=none";
    case Launcher::torchrun: return "torchrun";
    case Launcher::other: break;
  }
  return "an MPI launcher";
}

std::string worlds_of_one_message(const Launch& launch) {
  const int ranks = launch.ranks.value_or(1);
  const bool by_srun =
      launch.launcher == Launcher::srun_plain || launch.launcher == Launcher::srun_pmi2;
  return fmt::format(
      "{} started {} processes, but MPI cannot connect them, so each would do the whole job "
      "alone. Launch it like this:\n\n  {} -n {} {}\n\n{}"
      "If they are meant to be separate jobs, set COVEY_ALONE=1.",
      launcher_name(launch.launcher), ranks, by_srun ? "srun --mpi=pmix" : own_mpirun(), ranks,
      own_command(),
      launch.launcher == Launcher::srun_plain
          ? "Where `srun --mpi=list` shows no pmix, use --mpi=pmi2. "
          : "");
}

std::optional<std::string> lone_rank_warning(const Launch& launch) {
  if (launch.launcher != Launcher::none || number_variable("COVEY_ALONE")) return std::nullopt;
  const int tasks = number_variable("SLURM_NTASKS").value_or(1);
  const int nodes = number_variable("SLURM_JOB_NUM_NODES").value_or(1);
  if (tasks == 1 && nodes == 1) return std::nullopt;
  return fmt::format(
      "one rank runs alone in an allocation of {} on {}; put `srun --mpi=pmix` before the command",
      counted(std::max(tasks, nodes), "task"), counted(nodes, "node"));
}

std::string shell_command(std::span<const std::string> words) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      quoted.push_back(word);
      continue;
    }
    std::string& text = quoted.emplace_back("'");
    for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string(1, letter);
    text += '\'';
  }
  return fmt::format("{}", fmt::join(quoted, " "));
}

}  // namespace covey
