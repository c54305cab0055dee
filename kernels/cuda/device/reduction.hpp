#pragma once

#include "kernels/cuda/device/batch_norm.hpp"

/// Two sums for each channel, in float64 and in an order that depends only on the shape. Between
/// the two passes lie partial sums: rows of every channel's first sum, and then as many of its
/// second.
namespace covey::cuda::device {

/// The first pass. It sees its input as lines of `period` packs, after which lanes and channels
/// meet again. A block takes a strip of `width` packs from `height()` lines at a time, and leaves
/// one. The sums are of `terms`, and of `terms` times the standardised x, or without x, of their
/// squares. With an addend or a gate, the terms are first merged in place.
struct PartialSums {
  /// The packs that a thread asks for before it waits for any.
  static constexpr int kAhead = 4;

  struct Shared {
    double sums[2][kBlockSize * kLanes];
  };

  int period = 0, width = 0;
  int lines_left = 0;
  Standard standard;
  Values terms, x, addend, gate;
  double* partial = nullptr;

  COVEY_PORTABLE int height() const { return kBlockSize / width; }
  COVEY_PORTABLE int strips() const { return (period + width - 1) / width; }
  COVEY_PORTABLE Index size_of_each_sum() const { return Index{lines_left} * period * kLanes; }
  Index blocks() const { return Index{lines_left} * strips(); }

  COVEY_PORTABLE void share(int block, int thread, Shared& shared) const {
    const int column = block % strips() * width + thread % width;
    const int line = block / strips() * height() + thread / width;
    if (column >= period || thread >= width * height()) return;

    const Index step = Index{lines_left} * height() * period;
    const Pack<int> channel = channels_of(column, standard.channels);
    Pack<double> first{};
    Pack<double> second{};
    for (Index pack = Index{line} * period + column; pack < terms.packs(); pack += kAhead * step) {
      Loaded term[kAhead], value[kAhead], added[kAhead], open[kAhead];
      COVEY_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        term[k] = terms.load(pack + k * step);
        value[k] = x.load(pack + k * step);
        added[k] = addend.load(pack + k * step);
        open[k] = gate.load(pack + k * step);
      }
      // These few terms are added in float32, unless they are squares that it would round: a
      // variance beside a large mean needs all their bits.
      Pack<float> some_first{};
      Pack<float> some_second{};
      COVEY_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        const Pack<float> summands = merged(pack + k * step, term[k], added[k], open[k]);
        for (int lane = 0; lane < kLanes; ++lane) {
          const float summand = summands[lane];
          if (x || terms.is_narrow()) {
            some_first[lane] += summand;
            some_second[lane] +=
                summand * (x ? standard.z(value[k][lane], channel[lane]) : summand);
          } else {
            first[lane] += summand;
            second[lane] += double{summand} * summand;
          }
        }
      }
      for (int lane = 0; lane < kLanes; ++lane) {
        first[lane] += some_first[lane];
        second[lane] += some_second[lane];
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      shared.sums[0][thread * kLanes + lane] = first[lane];
      shared.sums[1][thread * kLanes + lane] = second[lane];
    }
  }

  COVEY_PORTABLE Pack<float> merged(Index pack, const Loaded& term, const Loaded& added,
                                    const Loaded& open) const {
    Pack<float> values{};
    for (int lane = 0; lane < kLanes; ++lane)
      values[lane] = !gate || open[lane] > 0 ? term[lane] + added[lane] : 0;
    if (addend || gate) terms.store(pack, values);
    return values;
  }

  COVEY_PORTABLE void finish(int block, int thread, const Shared& shared) const {
    const int across = width * kLanes;
    const int which = thread / across;
    const int value = block % strips() * across + thread % across;
    if (which >= 2 || value >= period * kLanes) return;
    double sum = 0;
    for (int line = 0; line < height(); ++line)
      sum += shared.sums[which][line * across + thread % across];
    partial[which * size_of_each_sum() + Index{block / strips()} * period * kLanes + value] = sum;
  }
};

/// Where one of the two sums goes. Both places are optional.
struct Total {
  double* exact = nullptr;
  float* rounded = nullptr;
};

/// The second pass. A block adds up the rows of `kWidth` of the 2 x `channels` sums.
struct Totals {
  static constexpr int kWidth = 4, kHeight = kBlockSize / kWidth, kAhead = 8;

  struct Shared {
    double sums[kBlockSize];
  };

  const double* partial = nullptr;
  Index rows = 0, channels = 0;
  Total first, second;

  Index blocks() const { return divide_up(2 * channels, kWidth); }

  COVEY_PORTABLE void share(int block, int thread, Shared& shared) const {
    const Index i = Index{block} * kWidth + thread % kWidth;
    if (i >= 2 * channels) return;
    const double* column = partial + (i < channels ? i : rows * channels + i - channels);
    double sum = 0;
    for (Index row = thread / kWidth; row < rows; row += Index{kAhead} * kHeight) {
      double ahead[kAhead];
      for (Index k = 0; k < kAhead; ++k)
        ahead[k] = row + k * kHeight < rows ? column[(row + k * kHeight) * channels] : 0;
      for (const double value : ahead) sum += value;
    }
    shared.sums[thread] = sum;
  }

  COVEY_PORTABLE void finish(int block, int thread, const Shared& shared) const {
    const Index i = Index{block} * kWidth + thread;
    if (thread >= kWidth || i >= 2 * channels) return;
    double sum = 0;
    for (int row = 0; row < kHeight; ++row) sum += shared.sums[row * kWidth + thread];
    const Total total = i < channels ? first : second;
    const Index channel = i < channels ? i : i - channels;
    if (total.exact != nullptr) total.exact[channel] = sum;
    if (total.rounded != nullptr) total.rounded[channel] = static_cast<float>(sum);
  }
};

}  // namespace covey::cuda::device
