#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

/// Who started this process, as the environment tells it before MPI starts.
namespace covey {

enum class Launcher { none, hydra, open_mpi, srun_pmix, srun_pmi2, srun_plain, torchrun, other };

struct Launch {
  Launcher launcher = Launcher::none;
  std::optional<int> ranks = 1;  ///< how many the launcher meant, if it says
  int rank = 0;
  bool on_one_node = false;  ///< false where that is not known
  int ranks_on_node = 1;
};

/// What the environment says now. COVEY_ALONE=1 hides the launcher.
Launch detect_launch();

/// "srun --mpi=pmix", "MPICH's mpirun", "none".
std::string_view launcher_name(Launcher launcher);

/// Why a launch that gave each process a world of its own is refused, and the one that would work.
std::string worlds_of_one_message(const Launch& launch);

/// A warning if this process runs alone where Slurm granted several tasks or nodes.
std::optional<std::string> lone_rank_warning(const Launch& launch);

/// The words as a shell must be given them.
std::string shell_command(std::span<const std::string> words);

}  // namespace covey
