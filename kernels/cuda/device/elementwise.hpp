#pragma once

#include <cmath>

#include "base/activation.hpp"
#include "kernels/cuda/device/values.hpp"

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

/// A function's value and derivative at one point.
struct Tangent {
  float value = 0, slope = 0;
};

COVEY_PORTABLE inline Tangent tangent(Activation function, float x) {
  if (function == Activation::relu) return {rectify(x), x > 0 ? 1.0F : 0.0F};
  if (function == Activation::gelu) {
    constexpr float kInverseRoot2 = 0.70710678F, kInverseRoot2Pi = 0.39894228F;
    const float cdf = erfcf(-x * kInverseRoot2) / 2;
    return {x * cdf, cdf + x * kInverseRoot2Pi * expf(-x * x / 2)};
  }
  if (function == Activation::tanh) {
    const float t = tanhf(x);
    return {t, 1 - t * t};
  }
  const float s = 1 / (1 + expf(-x));
  if (function == Activation::sigmoid) return {s, s * (1 - s)};
  if (function == Activation::silu) return {x * s, s * (1 + x * (1 - s))};
  return {x, 1};
}

/// y = function(x), or with `dy`, y = dy function'(x).
struct Activate {
  Activation function = Activation::none;
  Values x, dy, y;

  COVEY_PORTABLE Index threads() const { return y.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded values = x.load(pack);
    const Loaded gradients = dy.load(pack);
    Pack<float> results{};
    COVEY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const Tangent at = tangent(function, values[lane]);
      results[lane] = dy ? gradients[lane] * at.slope : at.value;
    }
    y.store(pack, results);
  }
};

struct Transpose {
  Index rows = 0, columns = 0;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Index within = i % (rows * columns);
    y.set(i, x[i - within + within % rows * columns + within / rows]);
  }
};

/// Moves images down and to the right into a frame of another size, which cuts them or adds zeros.
struct Reframe {
  ImageShape from, to;
  Extent shift;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    Place source = Place::of(i, to);
    source.row -= shift.height;
    source.column -= shift.width;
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

}  // namespace covey::cuda::device
