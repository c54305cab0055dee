#include <gtest/gtest.h>

#include <set>

#include <numeric>
#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/exact_sum.hpp"
#include "base/image_shape.hpp"
#include "data/classes.hpp"
#include "data/cover.hpp"
#include "data/foreground.hpp"
#include "data/permutation.hpp"
#include "data/splitting.hpp"
#include "data/stream.hpp"
#include "data/windows.hpp"

namespace covey::test {
namespace {

SampleSet blank_samples(Index count) {
  return SampleSet::of({"blank", Field::blank(count, {}, Type::u8)});
}

/// Samples of these sides, in which each pixel holds its own number, counted from 1.
SampleSet numbered_samples(const std::vector<Shape>& all) {
  Sizes sizes;
  for (const Shape& sides : all) sizes.add(sides);
  Field field{.count = sizes.count(),
              .shape = sizes.largest().with(1),
              .type = Type::f32,
              .sizes = std::move(sizes).if_uneven()};
  field.memory = Mapping::anonymous(field.bytes());
  for (Index row = 0; row < field.count; ++row) {
    const std::span values = field.row(row).values<float>();
    std::iota(values.begin(), values.end(), 1);
  }
  return SampleSet::of({"numbered", field});
}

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
  const SampleSet data = blank_samples(21);
  const SampleStream stream(data, {.batch_size = 8});
  EXPECT_EQ(stream.batch(2), (Range{16, 21}));
  EXPECT_EQ(stream.batch(3), (Range{21, 29}));
  const auto first = rows_of(stream, {0, 21});
  const auto second = rows_of(stream, {21, 42});
  EXPECT_NE(first, second);
  EXPECT_EQ(std::set(second.begin(), second.end()).size(), 21U);
}

TEST(SampleStream, WithStepsPerEpochBatchesRunAcrossPasses) {
  const SampleSet data = blank_samples(5);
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
        random_distortion({true, true, true}, shape_of(shape), Random(i, Purpose::augmentation));
    const auto& [matrix, shift] = d.placement;
    const bool is_flipped = matrix[2][2] < 0;
    downs.insert(static_cast<int>(shift[1]));
    rights.insert(static_cast<int>(shift[2]) - (is_flipped ? 23 : 0));
    flipped += is_flipped ? 1 : 0;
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

TEST(Augmentation, MixupSharesFollowTheirBetaDistribution) {
  constexpr int kDraws = 20000;
  double variance = 0;
  for (int i = 0; i < kDraws; ++i) {
    variance += std::pow(random_mixup_share(Random(i, Purpose::augmentation)) - 0.5, 2) / kDraws;
  }
  EXPECT_NEAR(variance, 1 / (4 * (2 * 0.2 + 1)), 0.002);
}

TEST(SampleStream, PatchesLieWithinTheSampleAndSomeAreCentredOnForeground) {
  constexpr int kDraws = 3000;
  const SampleSet data = numbered_samples({Shape{40, 50}});
  const SampleStream stream(
      data, {.patch = Shape{8, 10, 1},
             .foreground_share = 0.25,
             .foreground = [](Index /*row*/, double /*how_far*/) { return 20 * 50 + 48; }});
  std::set<Index> tops, lefts;
  int centred = 0;
  for (int i = 0; i < kDraws; ++i) {
    const Index corner =
        std::llround(stream.samples().lead().inputs.numbers(stream.draw(i).row).front()) - 1;
    tops.insert(corner / 50);
    lefts.insert(corner % 50);
    centred += corner == 16 * 50 + 40 ? 1 : 0;
  }
  EXPECT_EQ(std::tuple(*tops.begin(), *tops.rbegin(), tops.size()), std::tuple(0, 32, 33U));
  EXPECT_EQ(std::tuple(*lefts.begin(), *lefts.rbegin(), lefts.size()), std::tuple(0, 40, 41U));
  EXPECT_NEAR(centred, 0.25 * kDraws, 80);
}

TEST(SampleStream, NoDistortionOfAPatchReachesBeyondItsCut) {
  const Shape patch{6, 16, 16, 1};
  const SampleStream stream(
      numbered_samples({Shape{20, 30, 30}}),
      {.augmentation = {.flip = true, .crop = true, .rot90 = true, .rotate = true},
       .patch = patch});
  const Shape frame = stream.samples().shape();
  for (int i = 0; i < 2000; ++i) {
    const auto [matrix, shift] = stream.draw(i).distortion.placement;
    for (int axis = 0; axis < 3; ++axis) {
      double least = shift[axis], most = shift[axis];
      for (int j = 0; j < 3; ++j)
        (matrix[axis][j] < 0 ? least : most) += matrix[axis][j] * static_cast<double>(patch[j] - 1);
      ASSERT_GE(least, 0);
      ASSERT_LE(most, frame[axis] - 1);
    }
  }
}

TEST(SampleStream, CropsHaveTheProportionsOfTheSampleAsItIs) {
  const SampleStream stream(
      numbered_samples({Shape{120, 300}, Shape{300, 90}}),
      {.shuffle = false, .augmentation = {.resized_crop = true}, .crop = Shape{20, 20, 1}});
  ValueRange shares, ratios;
  for (int i = 0; i < 400; ++i) {
    const std::vector<double> crop = stream.samples().lead().inputs.numbers(stream.draw(i).row);
    const double row = i % 2 == 0 ? 300 : 90, pixels = i % 2 == 0 ? 120 * 300 : 300 * 90;
    const auto at = [&](int y, int x) { return crop[20 * y + x]; };
    const double width = 2 * (at(5, 15) - at(5, 5)), height = 2 * (at(15, 5) - at(5, 5)) / row;
    shares.add({width * height / pixels, width * height / pixels});
    ratios.add({width / height, width / height});
  }
  EXPECT_NEAR(shares.least, 0.08, 0.01);
  EXPECT_NEAR(shares.most, 120.0 * 160 / (120 * 300), 0.06);
  EXPECT_NEAR(ratios.least, 3.0 / 4, 0.03);
  EXPECT_NEAR(ratios.most, 4.0 / 3, 0.04);
}

TEST(Cover, HasEachPixelOfSamplesOfAnySizeAndPadsWithBlack) {
  const SampleSet data = numbered_samples({Shape{3, 11}, Shape{4, 4}, Shape{9, 2}});
  const Cover cover({}, data, Shape{4, 4, 1}, {MapGeometry{}}, {});
  for (Index sample = 0; sample < data.size(); ++sample) {
    std::vector<double> whole(data.shape_of(sample).size());
    const Range own = cover.of({sample, sample + 1});
    for (Index window = own.begin; window < own.end; ++window) {
      const std::vector<double> values = cover.rows().lead().inputs.numbers(cover.draw(window).row);
      EXPECT_EQ(std::ranges::count(values, 0), (std::array{4, 0, 8}[sample]));
      cover.windows_of(sample).blend(window - own.begin, 0, values, whole);
    }
    for (Index i = 0; i < std::ssize(whole); ++i) ASSERT_NEAR(whole[i], i + 1, 1e-9);
  }
}

TEST(Foreground, CountsThroughThePiecesOfALargeMask) {
  const auto sevenths = [](const Field& slab) {
    std::vector<Index> pixels;
    for (Index i = 0; const double number : slab.numbers(0)) {
      if (std::llround(number) % 7 == 0) pixels.push_back(i);
      ++i;
    }
    return pixels;
  };
  for (const Shape& sides : {Shape{7, 200, 100}, Shape{2800, 50}, Shape{140000}}) {
    Foreground foreground(numbered_samples({sides}).lead().inputs, sevenths);
    for (const Index which : {19999, 0, 4681, 4857, 10000})
      EXPECT_EQ(foreground.find(0, (static_cast<double>(which) + 0.5) / 20000), 7 * which + 6);
  }
}

TEST(Windows, PutASampleTogetherAgainFromItsParts) {
  const Shape sample{5, 13, 9, 1}, window{8, 4, 6, 1};  // the first side juts out
  const Windows windows(sample, window, {MapGeometry{}});
  EXPECT_EQ(windows.count(), 1 * 6 * 2);
  std::vector<double> whole(sample.size());
  for (Index which = 0; which < windows.count(); ++which) {
    const Shape start = windows.box(which).start;
    const auto corner = static_cast<double>((start[0] * 13 + start[1]) * 9 + start[2]);
    std::vector<double> places(window.size());
    for (int i = 0; double& place : places) {
      const int offset = (i / 24 * 13 + i / 6 % 4) * 9 + i % 6;
      place = corner + offset;
      ++i;
    }
    windows.blend(which, 0, places, whole);
  }
  for (int i = 0; i < sample.size(); ++i) ASSERT_NEAR(whole[i], i, 1e-9);
}

TEST(Splitting, HoldsOutTheSameShareOfEachStratum) {
  std::vector<Index> strata(400);
  for (Index i = 0; i < 400; ++i) strata[i] = i % 40;
  const std::vector<bool> chosen = stratified_choice(strata, {}, 80, 1);
  std::vector<int> held(40);
  for (Index i = 0; i < 400; ++i) held[strata[i]] += chosen[i] ? 1 : 0;
  EXPECT_EQ(held, std::vector(40, 2));
  EXPECT_NE(chosen, stratified_choice(strata, {}, 80, 2));
  EXPECT_EQ(std::ranges::count(random_choice(50, 7, 1), true), 7);
}

TEST(Splitting, KeepsGroupsWholeAndLeavesNoFoldEmpty) {
  for (int seed = 0; seed < 200; ++seed) {
    const Random random(seed, Purpose::noise);
    const Index folds = 2 + random.below(0, 4), count = folds + random.below(1, 20);
    std::vector<Index> strata, groups;
    for (Index group = 0; group < count; ++group) {
      groups.resize(groups.size() + 1 + random.branch(1).below(group, 30), group);
      strata.resize(groups.size(), random.branch(2).below(group, 1 + seed % 9));
    }
    const std::vector<Index> fold_of = stratified_folds(strata, groups, folds, seed);
    std::set<std::pair<Index, Index>> pairs;
    for (std::size_t i = 0; i < groups.size(); ++i) pairs.emplace(groups[i], fold_of[i]);
    ASSERT_EQ(std::ssize(pairs), count);
    ASSERT_EQ(std::ssize(std::set(fold_of.begin(), fold_of.end())), folds);
  }
}

TEST(Splitting, StratifiesGroupsAsFarAsTheyAllow) {
  std::vector<Index> strata(120), groups(120);
  for (Index i = 0; i < 120; ++i) {
    groups[i] = i / 4;
    strata[i] = groups[i] < 5 ? 1 : 0;
  }
  const std::vector<Index> fold_of = stratified_folds(strata, groups, 5, 3);
  EXPECT_EQ(std::set(fold_of.begin(), fold_of.begin() + 20).size(), 5U);
  const std::vector<bool> chosen = stratified_choice(strata, groups, 24, 3);
  EXPECT_EQ(std::ranges::count(chosen, true), 24);
  EXPECT_EQ(std::count(chosen.begin(), chosen.begin() + 20, true), 4);
}

TEST(ExactSum, LosesNothingInAnyOrder) {
  std::array terms{-1e30, -1.0 / 3, 1e-20, 1.0 / 3, 1e30};
  do {
    ExactSum sum;
    for (const double term : terms) sum += term;
    ASSERT_EQ(sum.value(), 1e-20);
  } while (std::ranges::next_permutation(terms).found);
  ExactSum broken;
  broken += NAN;
  EXPECT_TRUE(std::isnan(broken.value()));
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
