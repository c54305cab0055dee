#include "data/splitting.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/permutation.hpp"

namespace covey {
namespace {

/// The numbers below `count`, shuffled and then sorted by their keys.
template <class Key>
std::vector<Index> deck_of(Index count, std::uint64_t seed, const Key& key) {
  const Permutation order(count, Random(seed, Purpose::holdout));
  std::vector<Index> deck(count);
  for (Index i = 0; i < count; ++i) deck[i] = order(i);
  std::ranges::stable_sort(deck, {}, key);
  return deck;
}

/// How many samples of each stratum there are in some set.
struct Census {
  std::map<Index, double> strata;
  double size = 0;

  void add(const Census& more) {
    for (const auto& [stratum, count] : more.strata) strata[stratum] += count;
    size += more.size;
  }
};

/// By how much a group raises the squares of a part's counts, each relative to that of all samples.
double growth(Census& part, const Census& group, const Census& all) {
  const auto term = [](double has, double more, double total) {
    return more * (2 * has + more) / total;
  };
  double sum = term(part.size, group.size, all.size);
  for (const auto& [stratum, count] : group.strata) {
    sum += term(part.strata[stratum], count, all.strata.at(stratum));
  }
  return sum;
}

/// Each sample's part. The largest groups go first, each to the part that is furthest below its
/// share of the group's strata. The last ones make sure that no part stays empty.
std::vector<Index> deal_groups(std::span<const Index> strata, std::span<const Index> groups,
                               const std::vector<double>& shares, std::uint64_t seed) {
  std::vector<Census> members(std::ranges::max(groups) + 1), parts(shares.size());
  if (members.size() < parts.size()) {
    refuse("the samples form only {}, too few for {} parts; --groups none ignores them",
           counted(std::ssize(members), "group"), parts.size());
  }
  Census all;
  for (std::size_t i = 0; i < groups.size(); ++i) members[groups[i]].add({{{strata[i], 1}}, 1});
  for (const Census& group : members) all.add(group);

  std::vector<Index> part_of(members.size());
  Index left = std::ssize(members);
  for (const Index group : deck_of(left, seed, [&](Index i) { return -members[i].size; })) {
    const bool is_needed = std::ranges::count(parts, 0, &Census::size) == left--;
    std::vector<double> costs;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const bool is_open = !is_needed || parts[i].size == 0;
      costs.push_back(is_open ? growth(parts[i], members[group], all) / shares[i] : INFINITY);
    }
    part_of[group] = std::ranges::min_element(costs) - costs.begin();
    parts[part_of[group]].add(members[group]);
  }
  std::vector<Index> dealt(groups.size());
  std::ranges::transform(groups, dealt.begin(), [&](Index group) { return part_of[group]; });
  return dealt;
}

std::vector<Index> deck_by_stratum(std::span<const Index> strata, std::uint64_t seed) {
  return deck_of(std::ssize(strata), seed, [&](Index sample) { return strata[sample]; });
}

}  // namespace

std::vector<Index> stratified_folds(std::span<const Index> strata, std::span<const Index> groups,
                                    Index folds, std::uint64_t seed) {
  std::vector<Index> fold_of(strata.size());
  if (groups.empty()) {
    for (Index i = 0; const Index sample : deck_by_stratum(strata, seed))
      fold_of[sample] = i++ % folds;
  } else {
    fold_of = deal_groups(strata, groups, std::vector(folds, 1.0), seed);
  }
  for (Index& fold : fold_of) ++fold;
  return fold_of;
}

std::vector<bool> stratified_choice(std::span<const Index> strata, std::span<const Index> groups,
                                    Index count, std::uint64_t seed) {
  const Index size = std::ssize(strata);
  if (!groups.empty()) {
    const std::vector shares{static_cast<double>(size - count), static_cast<double>(count)};
    const std::vector<Index> parts = deal_groups(strata, groups, shares, seed);
    return {parts.begin(), parts.end()};
  }
  std::vector<bool> chosen(size);
  for (Index due = size / 2; const Index sample : deck_by_stratum(strata, seed)) {
    chosen[sample] = due + count >= size;
    due = (due + count) % size;
  }
  return chosen;
}

std::vector<bool> random_choice(Index size, Index count, std::uint64_t seed) {
  const Permutation order(size, Random(seed, Purpose::holdout));
  std::vector<bool> chosen(size);
  for (Index sample = 0; sample < size; ++sample) chosen[sample] = order(sample) < count;
  return chosen;
}

}  // namespace covey
