#pragma once

#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// A piece for each pixel of y. Transposed, it adds into y, so a piece is a channel of a sample.
template <class Values>
struct Warp {
  using Number = NumberOf<Values>;
  using Fill = op::Warp::Fill;

  /// Two neighbours along an axis, and their weights.
  struct Between {
    Index first, second;
    Number of_first, of_second;
  };

  Index batch, height, width, channels;
  Fill fill;
  bool is_linear, is_transposed;
  Values maps, x, y;

  COVEY_PORTABLE Index threads() const {
    return batch * (is_transposed ? channels : height * width);
  }

  /// The place within a side that fills this one.
  COVEY_PORTABLE Index inside(Index place, Index side) const {
    if (place >= 0 && place < side) return place;
    if (fill == Fill::constant || fill == Fill::nearest) return place < 0 ? 0 : side - 1;
    const Index period = fill == Fill::wrap ? side : 2 * side;
    const Index phase = (place % period + period) % period;
    return phase < side ? phase : period - 1 - phase;
  }

  /// Along the axis whose three numbers begin at `map`.
  COVEY_PORTABLE Between source(Index map, Index pixel, Index side) const {
    constexpr Number kFar = 1e9;
    const auto centred = [](Index i, Index n) { return static_cast<Number>(2 * i + 1 - n) / 2; };
    Number place = maps[map] * centred(pixel / width, height) +
                   maps[map + 1] * centred(pixel % width, width) +
                   maps[map + 2] * static_cast<Number>(side) - centred(0, side);
    if (!(place > -kFar && place < kFar)) place = kFar;
    const Number below = std::floor(is_linear ? place : place + Number{0.5});
    const Number share = is_linear ? place - below : 0;
    const auto first = static_cast<Index>(below);
    const auto counts = [&](Index i) { return fill != Fill::constant || (i >= 0 && i < side); };
    return {inside(first, side), inside(first + 1, side), counts(first) ? 1 - share : 0,
            counts(first + 1) ? share : 0};
  }

  /// Calls `visit(index of a pixel's first channel, weight)` for those between which a place lies.
  template <class Visit>
  COVEY_PORTABLE void for_each_corner(Index sample, const Between& rows, const Between& columns,
                                      const Visit& visit) const {
    const auto in_row = [&](Index row, Number share) {
      const Index start = (sample * height + row) * width;
      visit((start + columns.first) * channels, share * columns.of_first);
      if (is_linear) visit((start + columns.second) * channels, share * columns.of_second);
    };
    in_row(rows.first, rows.of_first);
    if (is_linear) in_row(rows.second, rows.of_second);
  }

  COVEY_PORTABLE void blend(Index sample, Index pixel) const {
    const Between rows = source(6 * sample, pixel, height);
    const Between columns = source(6 * sample + 3, pixel, width);
    for (Index c = 0; c < channels; ++c) {
      Number sum = 0;
      for_each_corner(sample, rows, columns,
                      [&](Index i, Number share) { sum += share * x[i + c]; });
      y.set((sample * height * width + pixel) * channels + c, sum);
    }
  }

  COVEY_PORTABLE void spread(Index sample, Index c) const {
    const Index pixels = height * width, start = sample * pixels * channels + c;
    for (Index pixel = 0; pixel < pixels; ++pixel) y.set(start + pixel * channels, 0);
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      const Number value = x[start + pixel * channels];
      for_each_corner(sample, source(6 * sample, pixel, height),
                      source(6 * sample + 3, pixel, width),
                      [&](Index i, Number share) { y.set(i + c, y[i + c] + share * value); });
    }
  }

  COVEY_PORTABLE void operator()(Index i) const {
    if (is_transposed) {
      spread(i / channels, i % channels);
    } else {
      blend(i / (height * width), i % (height * width));
    }
  }
};

template <class Values>
Warp<Values> work_for(const op::Warp& o) {
  return {o.batch,
          o.image.height,
          o.image.width,
          o.image.channels,
          o.fill,
          o.is_linear,
          o.is_transposed,
          o.maps,
          o.x,
          o.y};
}

}  // namespace covey::portable
