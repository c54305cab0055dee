#pragma once

#include "kernels/cuda/device/stages.hpp"

/// Two sums for each channel, in float64 and in an order that depends only on the shape. Between
/// the two passes lie partial sums: rows of every channel's first sum, and then as many of its
/// second.
namespace covey::cuda::device {

/// The first pass. It sees its input as lines of `period` packs, after which lanes and channels
/// meet again. A block takes a strip of `width` packs from `height()` lines at a time, and leaves
/// one. The sums are of what the chain ends with, and of that times the affine map of `factor`, or
/// without one, of its square.
struct PartialSums {
  /// The packs that a thread asks for before it waits for any.
  static constexpr int kAhead = 4;

  struct Shared {
    double sums[2][kBlockSize * kLanes];
  };

  template <class Number>
  struct SumsIn {
    Pack<Number> first, second;
  };
  using Sums = SumsIn<double>;

  int period = 0, width = 0;
  int lines_left = 0;
  Chain chain;
  Values factor;
  Affine affine;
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
    Sums sums{};
    if (chain.count == 0 && !chain.by_sample) {
      add_plain(Index{line} * period + column, step, sums);
    } else {
      for (Index pack = Index{line} * period + column; pack < chain.threads(); pack += step) {
        const Loaded factors = factor.load(pack);
        const Places places = chain.places_of(pack);
        add(pack, chain.run(pack, places), affine(factors, places), sums);
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      shared.sums[0][thread * kLanes + lane] = sums.first[lane];
      shared.sums[1][thread * kLanes + lane] = sums.second[lane];
    }
  }

  COVEY_PORTABLE void add_plain(Index first, Index step, Sums& sums) const {
    const Places places = chain.places_of(first);
    for (Index pack = first; pack < chain.threads(); pack += kAhead * step) {
      Loaded terms[kAhead], factors[kAhead];
      COVEY_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        terms[k] = chain.x.load(pack + k * step);
        factors[k] = factor.load(pack + k * step);
      }
      // These few terms are added in float32, unless they are squares that it would round: a
      // variance beside a large mean needs all their bits.
      const bool needs_doubles = !factor && !chain.x.is_narrow();
      SumsIn<float> some{};
      COVEY_UNROLL
      for (int k = 0; k < kAhead; ++k) {
        if (needs_doubles) add(pack + k * step, terms[k], Pack<float>{}, sums);
        if (!needs_doubles) add(pack + k * step, terms[k], affine(factors[k], places), some);
      }
      for (int lane = 0; lane < kLanes; ++lane) {
        sums.first[lane] += some.first[lane];
        sums.second[lane] += some.second[lane];
      }
    }
  }

  template <class Lanes, class Number>
  COVEY_PORTABLE void add(Index pack, const Lanes& terms, const Pack<float>& factors,
                          SumsIn<Number>& sums) const {
    COVEY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      if (pack * kLanes + lane >= chain.size) return;
      const Number term = terms[lane];
      sums.first[lane] += term;
      sums.second[lane] += term * (factor ? factors[lane] : term);
    }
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

/// The first pass of the sums for each sample. A thread takes one pixel in `runs` of one channel.
struct SampleRuns {
  op::Images shape;
  Index runs = 1;
  Values terms, factor;
  Affine affine;
  double* partial = nullptr;

  COVEY_PORTABLE Index threads() const { return shape.samples * runs * shape.channels; }

  COVEY_PORTABLE void operator()(Index thread) const {
    const Index channels = shape.channels, c = thread % channels, sample = thread / channels / runs;
    double first = 0, second = 0;
    for (Index pixel = thread / channels % runs; pixel < shape.pixels; pixel += runs) {
      const Index i = (sample * shape.pixels + pixel) * channels + c;
      const double term = terms[i];
      first += term;
      second += term * (factor ? affine(factor[i], static_cast<int>(c),
                                        static_cast<int>(sample * channels + c))
                               : term);
    }
    partial[thread] = first;
    partial[threads() + thread] = second;
  }
};

/// Their second pass, with a thread for each channel of each sample. Its outputs are optional.
struct SampleTotals {
  op::Images shape;
  Index runs = 1;
  const double* partial = nullptr;
  double* both = nullptr;
  Values terms, products;

  COVEY_PORTABLE Index threads() const { return shape.samples * shape.channels; }

  COVEY_PORTABLE void operator()(Index thread) const {
    const Index channels = shape.channels, c = thread % channels, sample = thread / channels;
    double first = 0, second = 0;
    for (Index run = sample * runs; run < (sample + 1) * runs; ++run) {
      first += partial[run * channels + c];
      second += partial[runs * threads() + run * channels + c];
    }
    if (terms) terms.set(thread, static_cast<float>(first));
    if (products) products.set(thread, static_cast<float>(second));
    if (both == nullptr) return;
    both[2 * sample * channels + c] = first;
    both[(2 * sample + 1) * channels + c] = second;
  }
};

}  // namespace covey::cuda::device
