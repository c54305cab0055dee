#pragma once

#include "kernels/cuda/device/values.hpp"

namespace covey::cuda::device {

/// Sums x, times the factor if there is one, over each sample's pixels until `pixels_left` remain.
/// A block takes a strip of channels from `height()` pixels at a time, and leaves one pixel of it.
struct PixelSums {
  static constexpr int kWidestStrip = 32;
  /// The values that a thread asks for before it waits for any.
  static constexpr int kAhead = 8;

  struct Shared {
    double sums[kBlockSize];
  };

  Index batch = 0, pixels = 0, channels = 0;
  int pixels_left = 1;
  Values x, factor, y;

  COVEY_PORTABLE int width() const {
    return channels < kWidestStrip ? static_cast<int>(channels) : kWidestStrip;
  }
  COVEY_PORTABLE int height() const { return kBlockSize / width(); }
  COVEY_PORTABLE int strips() const { return static_cast<int>(divide_up(channels, kWidestStrip)); }
  Index blocks() const { return batch * pixels_left * strips(); }

  COVEY_PORTABLE void share(int block, int thread, Shared& shared) const {
    const Index channel = block % strips() * width() + thread % width();
    if (channel >= channels || thread >= width() * height()) return;
    const int output = block / strips();
    const Index sample = output / pixels_left;
    const Index pixel = sample * pixels + output % pixels_left * height() + thread / width();
    const Index end = (sample + 1) * pixels * channels;
    const Index step = pixels_left * height() * channels;
    double sum = 0;
    for (Index first = pixel * channels + channel; first < end; first += kAhead * step) {
      float values[kAhead], factors[kAhead];
      COVEY_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        const Index i = first + k * step;
        values[k] = i < end ? x[i] : 0;
        factors[k] = i < end && factor ? factor[i] : 1;
      }
      float few = 0;  // float64 is slow on many GPUs
      for (int k = 0; k < kAhead; ++k) few += values[k] * factors[k];
      sum += few;
    }
    shared.sums[thread] = sum;
  }

  COVEY_PORTABLE void finish(int block, int thread, const Shared& shared) const {
    const Index channel = block % strips() * width() + thread;
    if (thread >= width() || channel >= channels) return;
    double sum = 0;
    for (int row = 0; row < height(); ++row) sum += shared.sums[row * width() + thread];
    y.set(block / strips() * channels + channel, static_cast<float>(sum));
  }
};

}  // namespace covey::cuda::device
