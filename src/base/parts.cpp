#include "base/parts.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

namespace covey {
namespace {

/// For terms that are the sums of branches, given by their first leaves.
std::vector<Addition> additions_from(const std::vector<Index>& starts) {
  std::vector<Addition> all;
  for (Index width = 1; !starts.empty() && width <= starts.back(); width *= 2) {
    for (Index from = 0; from < std::ssize(starts); ++from) {
      if (starts[from] % (2 * width) != width) continue;
      all.push_back(
          {from, std::ranges::lower_bound(starts, starts[from] - width) - starts.begin()});
    }
  }
  return all;
}

}  // namespace

std::vector<Addition> additions_of(Index terms) {
  std::vector<Index> starts(terms);
  std::iota(starts.begin(), starts.end(), 0);
  return additions_from(starts);
}

Parts::Parts(Index count, int rank, int ranks) : count_(count), branches_{{0, count}} {
  while (std::ssize(branches_) < std::min<Index>(ranks, count)) {
    const auto [begin, end] = largest();
    const Index fork = begin + static_cast<Index>(std::bit_floor<std::uint64_t>(end - begin - 1));
    const auto branch = std::ranges::find(branches_, begin, &Range::begin);
    branch->end = fork;
    branches_.insert(branch + 1, {fork, end});
  }
  mine_ = rank < std::ssize(branches_) ? branches_[rank] : Range{count, count};
}

Range Parts::largest() const { return std::ranges::max(branches_, {}, &Range::size); }

std::vector<Addition> Parts::additions_of_branches() const {
  const auto starts = std::views::transform(branches_, &Range::begin);
  return additions_from({starts.begin(), starts.end()});
}

}  // namespace covey
