#include "base/parts.hpp"

#include <gmock/gmock.h>

#include <string>

namespace covey {
namespace {

/// The sum as a formula with all its brackets.
std::string formula(std::vector<std::string> terms, const std::vector<Addition>& additions) {
  for (const auto [from, to] : additions) terms[to] = '(' + terms[to] + '+' + terms[from] + ')';
  return terms.front();
}

std::string formula_of(Range parts) {
  std::vector<std::string> terms;
  for (Index i = parts.begin; i < parts.end; ++i) terms.push_back(std::to_string(i));
  return formula(terms, additions_of(parts.size()));
}

TEST(Parts, AreAddedInPairs) { EXPECT_EQ(formula_of({0, 7}), "(((0+1)+(2+3))+((4+5)+6))"); }

TEST(Parts, AreAddedInOneOrderOnAnyNumberOfRanks) {
  for (Index count = 1; count <= 40; ++count) {
    for (int ranks = 1; ranks <= count + 2; ++ranks) {
      std::vector<std::string> sums;
      for (int rank = 0; rank < ranks; ++rank) {
        const Range mine = Parts(count, rank, ranks).mine();
        ASSERT_EQ(mine.size() > 0, rank < count);
        if (rank < count) sums.push_back(formula_of(mine));
      }
      EXPECT_EQ(formula(sums, Parts(count, 0, ranks).additions_of_branches()),
                formula_of({0, count}))
          << count << " parts on " << ranks << " ranks";
    }
  }
}

TEST(Parts, AreSharedEvenlyIfTheyAreTheRanksTimesAPowerOfTwo) {
  for (int ranks = 1; ranks <= 12; ++ranks) {
    for (const Index each : {1, 2, 8})
      EXPECT_EQ(Parts(ranks * each, 0, ranks).largest().size(), each);
  }
}

TEST(Parts, LeaveTheLastRanksWithoutSamplesOfAShortBatch) {
  std::vector<Range> shares(5);
  for (int rank = 0; Range& share : shares) share = Parts(4, rank++, 5).my_samples({10, 13});
  EXPECT_THAT(shares, testing::ElementsAre(Range{10, 11}, Range{11, 12}, Range{12, 13},
                                           Range{13, 13}, Range{13, 13}));
}

}  // namespace
}  // namespace covey
