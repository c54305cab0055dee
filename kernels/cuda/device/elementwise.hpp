#pragma once

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

namespace covey::cuda::device {

/// op::Combine, with a bias for each channel as well. With only x and y it converts between types.
struct Combine {
  Values x, bias, addend, gate;
  bool relu = false;
  Values y;

  COVEY_PORTABLE Index threads() const { return y.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded values = x.load(pack);
    const Loaded added = addend.load(pack);
    const Loaded open = gate.load(pack);
    const Pack<int> channel = bias ? channels_of(pack, bias.size()) : Pack<int>{};
    Pack<float> sum{};
    for (int lane = 0; lane < kLanes; ++lane) {
      sum[lane] = values[lane];
      if (bias) sum[lane] += bias[channel[lane]];
      sum[lane] += added[lane];
      if (gate && !(open[lane] > 0)) sum[lane] = 0;
      if (relu) sum[lane] = rectify(sum[lane]);
    }
    y.store(pack, sum);
  }
};

inline Combine work_for(const op::Combine& o) {
  return {.x = o.x, .addend = o.merge.addend, .gate = o.merge.gate, .relu = o.relu, .y = o.y};
}

struct Multiply {
  Index sample_size = 0, channels = 0;
  Values x, factor, y;

  COVEY_PORTABLE Index threads() const { return y.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded values = x.load(pack);
    Pack<float> products{};
    if (factor.size() == x.size()) {
      const Loaded factors = factor.load(pack);
      for (int lane = 0; lane < kLanes; ++lane) products[lane] = values[lane] * factors[lane];
    } else {
      const Pack<int> channel = channels_of(pack, channels);
      Index sample = pack * kLanes / sample_size;
      COVEY_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        const Index i = pack * kLanes + lane;
        if (i == (sample + 1) * sample_size) ++sample;
        if (i < x.size()) products[lane] = values[lane] * factor[sample * channels + channel[lane]];
      }
    }
    y.store(pack, products);
  }
};

inline Multiply work_for(const op::Multiply& o) {
  return {.sample_size = o.x.size / o.batch,
          .channels = o.channels,
          .x = o.x,
          .factor = o.factor,
          .y = o.y};
}

struct Transpose {
  Index rows = 0, columns = 0;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Index within = i % (rows * columns);
    y.set(i, x[i - within + within % rows * columns + within / rows]);
  }
};

inline Transpose work_for(const op::Transpose& o) {
  return {.rows = o.rows, .columns = o.columns, .x = o.x, .y = o.y};
}

/// Moves images by `shift` into a frame of another size, which cuts them or adds zeros.
struct Reframe {
  ImageShape from, to;
  Offset shift;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    Place source = Place::of(i, to);
    source.row -= shift.height;
    source.column -= shift.width;
    source.slice -= shift.depth;
    y.set(i, source.inside(from) ? x[source.in(from)] : 0);
  }
};

struct CopyChannels {
  Index pixels = 0, count = 0, x_first = 0, y_first = 0;
  Index x_channels = 0, y_channels = 0;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return pixels * count; }

  COVEY_PORTABLE void operator()(Index i) const {
    const Index pixel = i / count;
    const Index c = i % count;
    y.set(pixel * y_channels + y_first + c, x[pixel * x_channels + x_first + c]);
  }
};

inline CopyChannels work_for(const op::CopyChannels& o) {
  return {.pixels = o.pixels,
          .count = o.count,
          .x_first = o.x_first,
          .y_first = o.y_first,
          .x_channels = o.x.size / o.pixels,
          .y_channels = o.y.size / o.pixels,
          .x = o.x,
          .y = o.y};
}

}  // namespace covey::cuda::device
