#pragma once

#include "kernels/cuda/device/batch_norm.hpp"

/// Two sums for each channel, in float64 and in an order that depends only on the shape. The passes
/// hand on rows of partial sums: every channel's first sum, then every channel's second.
namespace covey::cuda::device {

/// The first pass. Row r of the result sums pixels r, r + rows, r + 2 rows and so on, which has
/// neighbouring threads read neighbouring memory. The sums are of `terms`, and of `terms` times
/// the standardised x, or without x, of their squares.
struct PartialSums {
  Index rows = 0;  ///< a multiple of kLanes, so that a thread's lanes keep their channels
  Standard standard;
  Values terms, x;
  double* partial = nullptr;

  COVEY_PORTABLE Index threads() const { return rows * standard.channels / kLanes; }

  COVEY_PORTABLE void operator()(Index thread) const {
    const Index channels = standard.channels;
    const Pack<int> channel = channels_of(thread, channels);
    Pack<double> first{};
    Pack<double> second{};
    for (Index pack = thread; pack < terms.packs(); pack += threads()) {
      const Pack<float> term = terms.load(pack);
      const Pack<float> value = x.load(pack);
      for (int lane = 0; lane < kLanes; ++lane) {
        const double factor = x ? standard.z(value[lane], channel[lane]) : term[lane];
        first[lane] += term[lane];
        second[lane] += term[lane] * factor;
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      double* row = partial + 2 * (thread * kLanes + lane - channel[lane]);
      row[channel[lane]] = first[lane];
      row[channels + channel[lane]] = second[lane];
    }
  }
};

/// Every `step`th of the `size` values, from `first` on, summed.
COVEY_PORTABLE inline double strided_sum(const double* values, Index size, Index first,
                                         Index step) {
  // Few threads run these passes, so each asks for several values before it waits for any.
  constexpr int kAhead = 8;
  double sum = 0;
  for (Index i = first; i < size; i += kAhead * step) {
    double ahead[kAhead];
    for (int k = 0; k < kAhead; ++k) ahead[k] = i + k * step < size ? values[i + k * step] : 0;
    for (const double value : ahead) sum += value;
  }
  return sum;
}

/// Folds rows of partial sums into fewer.
struct Fold {
  const double* from = nullptr;
  Index from_size = 0;
  double* to = nullptr;
  Index to_size = 0;

  Index threads() const { return to_size; }

  COVEY_PORTABLE void operator()(Index i) const {
    to[i] = strided_sum(from, from_size, i, to_size);
  }
};

/// Where one of the two sums goes. Both places are optional.
struct Total {
  double* exact = nullptr;
  float* rounded = nullptr;
};

/// The last pass, down to one row.
struct Totals {
  const double* from = nullptr;
  Index from_size = 0, channels = 0;
  Total first, second;

  Index threads() const { return 2 * channels; }

  COVEY_PORTABLE void operator()(Index i) const {
    const double sum = strided_sum(from, from_size, i, 2 * channels);
    const Total total = i < channels ? first : second;
    if (total.exact != nullptr) total.exact[i % channels] = sum;
    if (total.rounded != nullptr) total.rounded[i % channels] = static_cast<float>(sum);
  }
};

}  // namespace covey::cuda::device
