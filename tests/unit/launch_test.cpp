#include "cluster/launch/launcher.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <sstream>
#include <vector>

#include "cluster/launch/signals.hpp"

namespace covey::test {
namespace {

/// What is detected with no variables but these, given as "A=1 B=2".
Launch launch_with(const std::string& variables) {
  std::vector<std::string> words;
  std::istringstream text(variables);
  for (std::string word; text >> word;) words.push_back(word);
  std::vector<char*> replacement(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) replacement[i] = words[i].data();
  char** const original = std::exchange(environ, replacement.data());
  const Launch launch = detect_launch();
  environ = original;
  return launch;
}

TEST(Launch, TheInnermostLauncherCounts) {
  const std::string step = "SLURM_NTASKS=6 SLURM_STEP_NUM_TASKS=6 SLURM_PROCID=0 ";
  const std::string pmix = "PMIX_NAMESPACE=job PMIX_RANK=0 ";
  const struct {
    std::string variables;
    Launcher launcher;
    std::optional<int> ranks;
  } cases[] = {
      {"", Launcher::none, 1},
      {"SLURM_NTASKS=6 SLURM_PROCID=0", Launcher::none, 1},
      {step, Launcher::srun_plain, 6},
      {step + pmix, Launcher::srun_pmix, 6},
      {step + "PMI_FD=9 PMI_RANK=0 PMI_SIZE=6", Launcher::srun_pmi2, 6},
      {"SLURM_JOB_ID=7 PMIX_NAMESPACE=slurm.pmix.7.0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=2",
       Launcher::srun_pmix, 2},
      {step + pmix + "COVEY_ALONE=1", Launcher::none, 1},
      {pmix + "SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=6", Launcher::none, 1},
      {step + pmix + "PMI_FD=9 PMI_SIZE=4 MPI_LOCALNRANKS=2", Launcher::hydra, 4},
      {"PMI_PORT=head:1 PMI_ID=0 MPI_LOCALNRANKS=1", Launcher::hydra, std::nullopt},
      {step + pmix + "OMPI_COMM_WORLD_SIZE=3", Launcher::open_mpi, 3},
      {"TORCHELASTIC_RUN_ID=none WORLD_SIZE=8", Launcher::torchrun, 8},
      {pmix, Launcher::other, std::nullopt},
      {step + "PMI_RANK=0 PMI_SIZE=6", Launcher::other, 6},
  };
  for (const auto& expected : cases) {
    const Launch launch = launch_with(expected.variables);
    EXPECT_EQ(launch.launcher, expected.launcher) << expected.variables;
    EXPECT_EQ(launch.ranks, expected.ranks) << expected.variables;
  }
}

TEST(Launch, IsOnOneNodeOnlyWhereTheLauncherSaysSo) {
  EXPECT_TRUE(launch_with("PMI_SIZE=4 MPI_LOCALNRANKS=4").on_one_node);
  EXPECT_FALSE(launch_with("PMI_SIZE=4 MPI_LOCALNRANKS=2").on_one_node);
  EXPECT_FALSE(launch_with("PMIX_RANK=0").on_one_node);
}

TEST(Launch, ASuggestedCommandKeepsTextAsText) {
  const std::vector<std::string> words{"covey", "--out=a/b", "my run", "it's $(x)", ""};
  EXPECT_EQ(shell_command(words), R"(covey --out=a/b 'my run' 'it'\''s $(x)' '')");
}

/// The first time, asking every `gap` seconds from 1000 on, at which the deadline is reached.
double stopping_time(double allocation, double gap) {
  Deadline deadline(1000, 1000 + allocation);
  double elapsed = 0;
  while (elapsed < 1e5 && !deadline.reached(1000 + elapsed)) elapsed += gap;
  return elapsed;
}

TEST(Deadline, LeavesAMinuteAndTwoSteps) {
  EXPECT_EQ(stopping_time(3600, 1), 3538);
  EXPECT_EQ(stopping_time(3600, 100), 3400);
}

TEST(Deadline, LeavesMostOfAShortAllocationForWork) { EXPECT_EQ(stopping_time(40, 1), 28); }

TEST(Deadline, DoesNotTakeAWaitBetweenJobsForAStep) {
  Deadline deadline(1000, 4600);
  EXPECT_FALSE(deadline.reached(1001));
  deadline.skip_gap();
  EXPECT_FALSE(deadline.reached(3000));
  EXPECT_TRUE(deadline.reached(3600));
}

TEST(Deadline, IsIgnoredWhenOutOfDate) { EXPECT_EQ(stopping_time(-5, 1000), 1e5); }

}  // namespace
}  // namespace covey::test
