#include "cluster/partition.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace covey {
namespace {

using Lists = std::vector<RankList>;

TEST(Partition, KeepsGroupsWithinNodesWhereTheyFit) {
  EXPECT_EQ(groups_of_size({{0, 2, 4, 6}, {1, 3, 5, 7}}, 2),
            (Lists{{0, 2}, {4, 6}, {1, 3}, {5, 7}}));
  EXPECT_EQ(groups_of_size({{0, 1, 2, 3, 4}, {5, 6}}, 2), (Lists{{0, 1, 2}, {3, 4}, {5, 6}}));
}

TEST(Partition, PoolsNodesThatAreTooSmall) {
  EXPECT_EQ(groups_of_size({{0, 1}, {2, 3}, {4, 5}, {6, 7}}, 4),
            (Lists{{0, 1, 2, 3}, {4, 5, 6, 7}}));
  EXPECT_EQ(groups_of_size({{0}, {1, 2, 3}}, 3), (Lists{{1, 2, 3}, {0}}));
}

TEST(Partition, ByCountFollowsTheNodes) {
  const Lists nodes{{0, 1, 2, 3}, {4, 5}, {6, 7}};
  EXPECT_EQ(groups_by_count(nodes, 2), (Lists{{0, 1, 2, 3, 4, 5}, {6, 7}}));
  EXPECT_EQ(groups_by_count(nodes, 4), (Lists{{0, 1}, {2, 3}, {4, 5}, {6, 7}}));
}

RankList all_ranks(const Lists& groups) {
  RankList ranks;
  for (const RankList& group : groups) {
    EXPECT_FALSE(group.empty());
    ranks.insert(ranks.end(), group.begin(), group.end());
  }
  std::ranges::sort(ranks);
  return ranks;
}

TEST(Partition, GivesEveryRankOneGroup) {
  const Lists nodes{{0}, {1, 2, 3, 4, 5}, {6, 7}, {8, 9, 10}};
  for (Index n = 1; n < 15; ++n) {
    EXPECT_EQ(all_ranks(groups_of_size(nodes, n)), all_ranks(nodes));
    EXPECT_EQ(all_ranks(groups_by_count(nodes, n)), all_ranks(nodes));
    EXPECT_EQ(std::ssize(groups_by_count(nodes, n)), std::min<Index>(n, 11));
  }
}

}  // namespace
}  // namespace covey
