#include "cluster/launch/cores.hpp"

#include <gtest/gtest.h>

namespace covey::test {
namespace {

std::vector<CoreSet> shares(const std::vector<CoreSet>& allowed) {
  std::vector<CoreSet> all(allowed.size());
  for (int rank = 0; rank < std::ssize(allowed); ++rank) all[rank] = fair_share(allowed, rank);
  return all;
}

TEST(FairShare, UnboundRanksDivideTheNode) {
  const CoreSet node{0, 1, 2, 3, 4};
  EXPECT_EQ(shares({node, node}), (std::vector<CoreSet>{{0, 1, 2}, {3, 4}}));
}

TEST(FairShare, BoundRanksKeepWhatTheLauncherGave) {
  const std::vector<CoreSet> bound{{0, 2}, {1, 3}};
  EXPECT_EQ(shares(bound), bound);
}

TEST(FairShare, RanksBoundToSocketsDivideTheirOwn) {
  EXPECT_EQ(shares({{0, 1}, {2, 3}, {0, 1}}), (std::vector<CoreSet>{{0}, {2, 3}, {1}}));
}

TEST(FairShare, AnUnboundRankLeavesBoundOnesTheirCores) {
  EXPECT_EQ(shares({{0, 1, 2}, {1}}), (std::vector<CoreSet>{{0, 2}, {1}}));
}

TEST(FairShare, TooManyRanksLeaveSomeWithout) {
  EXPECT_EQ(shares({{4, 5}, {4, 5}, {4, 5}}), (std::vector<CoreSet>{{4}, {5}, {}}));
}

}  // namespace
}  // namespace covey::test
