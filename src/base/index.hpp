#pragma once

#include <cstdint>

#include "base/portable.hpp"

namespace covey {

using Index = std::int64_t;

COVEY_PORTABLE constexpr Index divide_up(Index n, Index by) { return (n + by - 1) / by; }
COVEY_PORTABLE constexpr Index round_up(Index n, Index to) { return divide_up(n, to) * to; }

/// The indices from `begin` up to but not including `end`.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }

  /// One of `count` consecutive parts whose sizes differ by at most one, the larger ones first.
  constexpr Range part(Index which, Index count) const {
    const Index base = size() / count;
    const Index larger = size() % count;
    const Index first = begin + which * base + (which < larger ? which : larger);
    return {first, first + base + (which < larger ? 1 : 0)};
  }

  bool operator==(const Range&) const = default;
};

}  // namespace covey
