#include <gtest/gtest.h>

#include <set>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "data/classes.hpp"
#include "data/permutation.hpp"
#include "data/stream.hpp"

namespace covey::test {
namespace {

Dataset blank_dataset(Index count) { return {"blank", Field::blank(count, {}, Type::u8)}; }

std::vector<Index> rows_of(const SampleStream& stream, Range positions) {
  std::vector<Index> rows;
  for (Index p = positions.begin; p < positions.end; ++p) rows.push_back(stream.draw(p).row);
  return rows;
}

TEST(Permutation, TakesEachValueOnce) {
  for (const Index size : {1, 2, 3, 16, 17, 1000, 4097}) {
    const Permutation order(size, Random(size, Purpose::order));
    std::set<Index> seen;
    for (Index i = 0; i < size; ++i) seen.insert(order(i));
    EXPECT_EQ(std::ssize(seen), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Permutation, FavoursNoPair) {
  constexpr Index kSize = 6;
  constexpr int kSeeds = 30000;
  std::vector<int> counts(kSize * kSize);
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Permutation order(kSize, Random(seed, Purpose::order));
    ++counts[order(0) * kSize + order(1)];
  }
  for (Index i = 0; i < kSize * kSize; ++i) {
    EXPECT_NEAR(counts[i], i / kSize == i % kSize ? 0 : 1000, 130) << i;
  }
}

TEST(SampleStream, EachEpochIsOnePassInANewOrder) {
  const Dataset data = blank_dataset(21);
  const SampleStream stream(data, {.batch_size = 8});
  EXPECT_EQ(stream.batch(2), (Range{16, 21}));
  EXPECT_EQ(stream.batch(3), (Range{21, 29}));
  const auto first = rows_of(stream, {0, 21});
  const auto second = rows_of(stream, {21, 42});
  EXPECT_NE(first, second);
  EXPECT_EQ(std::set(second.begin(), second.end()).size(), 21U);
}

TEST(SampleStream, WithStepsPerEpochBatchesRunAcrossPasses) {
  const Dataset data = blank_dataset(5);
  const SampleStream stream(data, {.batch_size = 3, .steps_per_epoch = 1, .shuffle = false});
  EXPECT_EQ(rows_of(stream, stream.batch(1)), (std::vector<Index>{3, 4, 0}));
}

TEST(Augmentation, StaysWithinItsStatedRanges) {
  constexpr int kDraws = 4000;
  const ImageShape shape{32, 24, 3};
  std::set<int> downs;
  std::set<int> rights;
  int flipped = 0;
  int erased = 0;
  for (int i = 0; i < kDraws; ++i) {
    const Distortion d =
        random_distortion({true, true, true}, shape, Random(i, Purpose::augmentation));
    downs.insert(d.down);
    rights.insert(d.right);
    flipped += d.flip;
    erased += d.erase_height > 0 ? 1 : 0;
    ASSERT_LE(d.erase_top + d.erase_height, shape.height);
    ASSERT_LE(d.erase_left + d.erase_width, shape.width);
    ASSERT_LE(d.erase_height * d.erase_width, 0.37 * 32 * 24);
  }
  EXPECT_EQ(downs, (std::set{-4, -3, -2, -1, 0, 1, 2, 3, 4}));
  EXPECT_EQ(rights, (std::set{-3, -2, -1, 0, 1, 2, 3}));
  EXPECT_NEAR(flipped, 0.5 * kDraws, 120);
  EXPECT_NEAR(erased, 0.5 * kDraws, 120);
}

TEST(HoldOut, PartsTheSamples) {
  const auto [rest, held] = hold_out(blank_dataset(50), 7, 1);
  std::set<Index> all(rest.subset.begin(), rest.subset.end());
  all.insert(held.subset.begin(), held.subset.end());
  EXPECT_EQ(held.size(), 7);
  EXPECT_EQ(rest.size(), 43);
  EXPECT_EQ(all.size(), 50U);
}

TEST(Classes, AreTheLabelsOfAllSplitsSortedAsNumbers) {
  const std::vector<Labels> splits{{"train", {10, 9, 10}}, {"test", {-1}}};
  const Classes classes = Classes::of(splits);
  EXPECT_EQ(classes.names, (std::vector<std::string>{"-1", "9", "10"}));
  EXPECT_EQ(classes.indices_of(splits[0]), (std::vector{2, 1, 2}));
  EXPECT_THROW(classes.indices_of({"other", {3}}), Error);
}

TEST(Classes, MatchByNameWhenAnotherFileOrdersThemOtherwise) {
  const Classes classes{{0, 1}, {"cat", "dog"}};
  EXPECT_EQ(classes.indices_of({"other", {0, 1}, {"dog", "cat"}}), (std::vector{1, 0}));
  EXPECT_THROW(classes.indices_of({"other", {1}, {"dog", "fox"}}), Error);
}

TEST(Csv, NamesStayText) {
  EXPECT_EQ(csv_field("T-shirt/top"), "T-shirt/top");
  EXPECT_EQ(csv_field("-12"), "-12");
  EXPECT_EQ(csv_field("a, \"b\""), "\"a, \"\"b\"\"\"");
  EXPECT_EQ(csv_field("=1+1"), "\"'=1+1\"");
  EXPECT_EQ(csv_field("-1+A2"), "\"'-1+A2\"");
}

}  // namespace
}  // namespace covey::test
