#include "kernels/cpu/stencil.hpp"

#include <algorithm>

namespace covey::cpu {
namespace {

/// A tap along one axis.
struct AxisTap {
  Index number, place;
};
/// For each pixel of a period.
using AxisPhases = std::vector<std::vector<AxisTap>>;

/// `places(axis, tap)` gives the tap's phase, and where it reads.
template <class Places>
Stencil filled(Stencil s, const Triple& kernel, const Places& places) {
  const Triple from = triple_of(s.from), to = triple_of(s.to);
  std::array<AxisPhases, 3> axes;
  for (int axis = 0; axis < 3; ++axis) {
    axes[axis].resize(s.reach.period[axis]);
    const Index last = (to[axis] - 1) / s.reach.period[axis] * s.reach.step[axis];
    std::vector<Index> all;
    for (Index tap = 0; tap < kernel[axis]; ++tap) {
      const auto [phase, place] = places(axis, tap);
      if (place + last < 0 || place >= from[axis]) continue;
      axes[axis][phase].push_back({tap, place});
      all.push_back(place);
    }
    if (all.empty()) continue;
    s.reach.least[axis] = std::ranges::min(all);
    s.reach.most[axis] = std::ranges::max(all);
  }

  for (Index i = 0; i < volume_of(s.reach.period); ++i) {
    const Triple phase = place_within(s.reach.period, i);
    const Index first = std::ssize(s.taps);
    for (const AxisTap& slice : axes[0][phase[0]]) {
      for (const AxisTap& row : axes[1][phase[1]]) {
        for (const AxisTap& column : axes[2][phase[2]]) {
          s.taps.push_back({(slice.number * kernel[1] + row.number) * kernel[2] + column.number,
                            {slice.place, row.place, column.place}});
        }
      }
    }
    s.phases.push_back({phase, {first, std::ssize(s.taps)}});
  }
  return s;
}

/// A pointwise one takes all pixels of the batch for one row.
op::Sliding simplest(op::Sliding s) {
  if (!s.is_pointwise()) return s;
  const Index pixels = std::exchange(s.batch, 1) * s.in.pixels();
  s.in = {1, pixels, s.in.channels};
  s.out = {1, pixels, s.out.channels};
  return s;
}

Index place_of(const Window& w, int axis, Index tap) {
  return tap * triple_of(w.dilation)[axis] - triple_of(w.padding)[axis];
}

}  // namespace

Stencil Stencil::forward(const op::Sliding& sliding) {
  const op::Sliding s = simplest(sliding);
  return filled(
      {s.batch, s.in, s.out, {.step = triple_of(s.window.stride)}}, triple_of(s.window.kernel),
      [&](int axis, Index tap) { return std::pair(Index{0}, place_of(s.window, axis, tap)); });
}

Stencil Stencil::backward(const op::Sliding& sliding) {
  const op::Sliding s = simplest(sliding);
  const Triple stride = triple_of(s.window.stride);
  return filled({s.batch, s.out, s.in, {.period = stride}}, triple_of(s.window.kernel),
                [&](int axis, Index tap) {
                  const Index place = place_of(s.window, axis, tap), period = stride[axis];
                  const Index phase = (place % period + period) % period;
                  return std::pair(phase, (phase - place) / period);
                });
}

}  // namespace covey::cpu
