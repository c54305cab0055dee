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

/// A pair of vertical and horizontal lengths.
struct Extent {
  Index height = 1;
  Index width = 1;

  COVEY_PORTABLE constexpr Index area() const { return height * width; }
  bool operator==(const Extent&) const = default;
};

/// The shape of one sample. Channels vary fastest in memory; a flat vector is 1 x 1 x n.
struct Shape {
  Index height = 1;
  Index width = 1;
  Index channels = 1;

  COVEY_PORTABLE constexpr Index pixels() const { return height * width; }
  COVEY_PORTABLE constexpr Index size() const { return pixels() * channels; }
  bool operator==(const Shape&) const = default;
};

/// How a filter or a pool slides over an image. Whatever it reads outside the image is padding, so
/// the padding below and to the right follows from the size of the output.
struct Window {
  Extent kernel;
  Extent stride;
  Extent dilation;
  Extent padding{0, 0};  ///< above and to the left

  /// The input row that kernel row `tap` reads for output row `out`; it may lie outside the image.
  COVEY_PORTABLE constexpr Index row(Index out, Index tap) const {
    return out * stride.height + tap * dilation.height - padding.height;
  }
  COVEY_PORTABLE constexpr Index column(Index out, Index tap) const {
    return out * stride.width + tap * dilation.width - padding.width;
  }
  bool operator==(const Window&) const = default;
};

}  // namespace covey
