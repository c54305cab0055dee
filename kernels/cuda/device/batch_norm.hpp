#pragma once

#include <cmath>

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

namespace covey::cuda::device {

/// Each channel's mean and 1 / deviation.
struct Standard {
  const float* moments = nullptr;
  Index channels = 0;

  static Standard of(const Tensor& moments) { return {moments.data<float>(), moments.size / 2}; }

  COVEY_PORTABLE float inverse_deviation(Index c) const { return moments[channels + c]; }
  COVEY_PORTABLE float z(float x, Index c) const { return (x - moments[c]) * inverse_deviation(c); }
};

struct Moments {
  Index channels = 0;
  double count = 0, freedom = 0, epsilon = 0, momentum = 0;
  const double* sums = nullptr;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  float* moments = nullptr;

  COVEY_PORTABLE Index threads() const { return channels; }

  COVEY_PORTABLE void operator()(Index c) const {
    double mean = running_mean[c];
    double variance = running_variance[c];
    if (sums != nullptr) {
      mean = sums[c] / count;
      variance = sums[channels + c] / count - mean * mean;
      if (variance < 0) variance = 0;
      move(running_mean[c], mean);
      if (freedom > 0) move(running_variance[c], variance * count / freedom);
    }
    moments[c] = static_cast<float>(mean);
    moments[channels + c] = static_cast<float>(1 / sqrt(variance + epsilon));
  }

  COVEY_PORTABLE void move(float& running, double towards) const {
    running = static_cast<float>(running + momentum * (towards - running));
  }
};

inline Moments work_for(const op::Moments& o) {
  return {.channels = o.moments.size / 2,
          .count = static_cast<double>(o.count),
          .freedom = static_cast<double>(o.count - o.correction),
          .epsilon = o.epsilon,
          .momentum = o.momentum,
          .sums = o.sums.data<double>(),
          .running_mean = o.running_mean.data<float>(),
          .running_variance = o.running_variance.data<float>(),
          .moments = o.moments.data<float>()};
}

struct Normalize {
  Standard standard;
  const float* weight = nullptr;
  const float* bias = nullptr;
  Values x, addend;
  bool relu = false;
  Values y;

  COVEY_PORTABLE Index threads() const { return y.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded values = x.load(pack);
    const Loaded added = addend.load(pack);
    const Pack<int> channel = channels_of(pack, standard.channels);
    Pack<float> results{};
    for (int lane = 0; lane < kLanes; ++lane) {
      const int c = channel[lane];
      const float sum = weight[c] * standard.z(values[lane], c) + bias[c] + added[lane];
      results[lane] = relu ? rectify(sum) : sum;
    }
    y.store(pack, results);
  }
};

inline Normalize work_for(const op::Normalize& o) {
  return {.standard = Standard::of(o.moments),
          .weight = o.weight.data<float>(),
          .bias = o.bias.data<float>(),
          .x = o.x,
          .addend = o.addend,
          .relu = o.relu,
          .y = o.y};
}

struct NormalizeBackwardData {
  Standard standard;
  const float* weight = nullptr;
  const double* sums = nullptr;
  float inverse_count = 0;
  Values x, dy, dx;

  COVEY_PORTABLE Index threads() const { return dx.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded incoming = dy.load(pack);
    const Loaded values = x.load(pack);
    const Pack<int> channel = channels_of(pack, standard.channels);
    Pack<float> gradients{};
    for (int lane = 0; lane < kLanes; ++lane) {
      const int c = channel[lane];
      gradients[lane] = incoming[lane];
      if (sums != nullptr) {
        gradients[lane] -= mean(c) + standard.z(values[lane], c) * mean(standard.channels + c);
      }
      gradients[lane] *= weight[c] * standard.inverse_deviation(c);
    }
    dx.store(pack, gradients);
  }

  COVEY_PORTABLE float mean(Index i) const { return static_cast<float>(sums[i]) * inverse_count; }
};

inline NormalizeBackwardData work_for(const op::NormalizeBackwardData& o) {
  return {.standard = Standard::of(o.moments),
          .weight = o.weight.data<float>(),
          .sums = o.sums.data<double>(),
          .inverse_count = o.sums ? 1 / static_cast<float>(o.count) : 0,
          .x = o.x,
          .dy = o.dy,
          .dx = o.dx};
}

}  // namespace covey::cuda::device
