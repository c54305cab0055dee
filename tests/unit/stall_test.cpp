#include "cluster/watchdog/stall.hpp"

#include <gmock/gmock.h>

#include <csignal>

namespace covey::test {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr double kLimit = 10;

/// Two ranks to a node, all waiting in step 7 for much longer than the limit.
std::vector<Sighting> waiting_ranks(int count) {
  std::vector<Sighting> ranks(count);
  for (int rank = 0; rank < count; ++rank) {
    ranks[rank] = {rank, "n" + std::to_string(rank / 2), {Phase::training, 7, true, 100}};
  }
  return ranks;
}

TEST(Stall, RanksLostTogetherAreNamedTogether) {
  auto ranks = waiting_ranks(6);
  ranks[1].silent = 1;
  ranks[2].silent = ranks[3].silent = ranks[5].silent = 9;
  EXPECT_EQ(find_missing(ranks, kLimit), std::nullopt);
  ranks[3].silent = 10;
  EXPECT_THAT(
      find_missing(ranks, kLimit),
      Optional(HasSubstr("from ranks 2-3 on n1, rank 5 on n2, last seen training at step 7")));
}

TEST(Stall, ALongListIsCutShort) {
  auto ranks = waiting_ranks(100);
  for (Sighting& rank : ranks) rank.silent = kLimit;
  EXPECT_THAT(find_missing(ranks, kLimit), Optional(HasSubstr("14-15 on n7, and 84 more")));
}

TEST(Stall, OneWorkingRankKeepsAllOthersWaiting) {
  auto ranks = waiting_ranks(4);
  EXPECT_THAT(find_deadlock(ranks, kLimit), Optional(HasSubstr("training at step 7")));
  ranks[2].vitals = {Phase::evaluating, 7};
  EXPECT_EQ(find_deadlock(ranks, kLimit), std::nullopt);
  EXPECT_EQ(find_frozen(ranks, kLimit), std::nullopt);
}

TEST(Stall, AFileSystemGetsHalfAnHourButAFullOutputDoesNot) {
  auto ranks = waiting_ranks(4);
  ranks[3].vitals = {.phase = Phase::training, .still = 15 * 60};
  EXPECT_EQ(find_frozen(ranks, kLimit), std::nullopt);
  ranks[3].vitals.still = 3600;
  EXPECT_THAT(find_frozen(ranks, kLimit), Optional(HasSubstr("rank 3 on n1 froze")));
  ranks[3].vitals = {.still = kLimit, .is_output_full = true};
  EXPECT_THAT(find_frozen(ranks, kLimit), Optional(HasSubstr("Nothing reads its output")));
}

TEST(Stall, ACrashIsNotTakenForADeadlock) {
  auto ranks = waiting_ranks(2);
  ranks[1].vitals.crash = SIGBUS;
  ranks[1].vitals.suspicious = kLimit;
  EXPECT_EQ(find_deadlock(ranks, kLimit), std::nullopt);
  EXPECT_THAT(find_crashed(ranks, kLimit), Optional(HasSubstr("rank 1 on n0 crashed")));
}

}  // namespace
}  // namespace covey::test
