#pragma once

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

namespace covey::cuda::device {

/// Calls `visit(tap, input element)` for what the window of output element `i` covers.
template <class Visit>
COVEY_PORTABLE void for_each_input(const op::Sliding& s, Index i, Visit visit) {
  const Window& w = s.window;
  const Place out = Place::of(i, s.out);
  for (Index d = 0, tap = 0; d < w.kernel.depth; ++d) {
    for (Index r = 0; r < w.kernel.height; ++r) {
      for (Index c = 0; c < w.kernel.width; ++c, ++tap) {
        const Place in{out.sample, w.row(out.row, r), w.column(out.column, c), out.channel,
                       w.slice(out.slice, d)};
        if (in.inside(s.in)) visit(tap, in.in(s.in));
      }
    }
  }
}

/// Along one axis, the tap on `position` of the padded image in the last window that starts at or
/// before it. Earlier windows have it a stride further on each.
COVEY_PORTABLE inline Index first_tap(Index position, Index stride, Index outputs) {
  const Index in_last_window = position - (outputs - 1) * stride;
  return in_last_window > 0 ? in_last_window : position % stride;
}

/// Calls `visit(tap, output element)` for the windows that cover input element `i`. Gradients are
/// gathered this way, since scattering them would need atomic sums in no fixed order.
template <class Visit>
COVEY_PORTABLE void for_each_output(const op::Sliding& s, Index i, Visit visit) {
  const Window& w = s.window;
  const Place in = Place::of(i, s.in);
  const Index row = in.row + w.padding.height;
  const Index column = in.column + w.padding.width;
  const Index top = first_tap(row, w.stride.height, s.out.height);
  const Index left = first_tap(column, w.stride.width, s.out.width);
  const Index slice = in.slice + w.padding.depth;
  const Index front = first_tap(slice, w.stride.depth, s.out.depth);
  for (Index d = front; d <= slice && d < w.kernel.depth; d += w.stride.depth) {
    for (Index r = top; r <= row && r < w.kernel.height; r += w.stride.height) {
      for (Index c = left; c <= column && c < w.kernel.width; c += w.stride.width) {
        const Place out{in.sample, (row - r) / w.stride.height, (column - c) / w.stride.width,
                        in.channel, (slice - d) / w.stride.depth};
        visit((d * w.kernel.height + r) * w.kernel.width + c, out.in(s.out));
      }
    }
  }
}

struct MaxPool {
  op::Sliding shape;
  Values x, y;
  std::int32_t* taps = nullptr;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    float largest = 0;
    Index chosen = -1;
    for_each_input(shape, i, [&](Index tap, Index in) {
      const float value = x[in];
      if (chosen >= 0 && !(value > largest)) return;
      largest = value;
      chosen = tap;
    });
    y.set(i, largest);
    taps[i] = static_cast<std::int32_t>(chosen);
  }
};

inline MaxPool work_for(const op::MaxPool& o) {
  return {
      .shape = o.shape, .x = o.x.plain(), .y = o.y.plain(), .taps = o.taps.data<std::int32_t>()};
}

struct MaxPoolBackward {
  op::Sliding shape;
  const std::int32_t* taps = nullptr;
  Values dy, dx;

  COVEY_PORTABLE Index threads() const { return dx.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    float sum = 0;
    for_each_output(shape, i, [&](Index tap, Index out) {
      if (taps[out] == tap) sum += dy[out];
    });
    dx.set(i, sum);
  }
};

inline MaxPoolBackward work_for(const op::MaxPoolBackward& o) {
  return {.shape = o.shape,
          .taps = o.taps.data<std::int32_t>(),
          .dy = o.dy.plain(),
          .dx = o.dx.plain()};
}

/// Forward from x to y, or backward from dy to dx.
struct AveragePool {
  op::Sliding shape;
  bool backward = false;
  Values from, to;

  COVEY_PORTABLE Index threads() const { return to.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    double sum = 0;  // a window may cover thousands of pixels
    const auto add = [&](Index /*tap*/, Index element) { sum += from[element]; };
    if (backward) {
      for_each_output(shape, i, add);
    } else {
      for_each_input(shape, i, add);
    }
    to.set(i, static_cast<float>(sum) / static_cast<float>(shape.window.kernel.volume()));
  }
};

inline AveragePool work_for(const op::AveragePool& o) {
  return {.shape = o.shape, .from = o.x.plain(), .to = o.y.plain()};
}

inline AveragePool work_for(const op::AveragePoolBackward& o) {
  return {.shape = o.shape, .backward = true, .from = o.dy.plain(), .to = o.dx.plain()};
}

}  // namespace covey::cuda::device
