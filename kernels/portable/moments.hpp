#pragma once

#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

/// From the sums of a norm to its affine maps. A piece of work is a set.
namespace covey::portable {

/// The means over one set of the two terms that were summed, each times its channel's weight.
struct SetMeans {
  template <class Values>
  COVEY_PORTABLE SetMeans(const op::Sets& sets, Index set, const double* sums, const Values& weight)
      : sample(set / sets.groups),
        begin(set % sets.groups * sets.width()),
        end(begin + sets.width()) {
    for (Index c = begin; sums != nullptr && c < end; ++c) {
      const double share =
          (weight ? weight[c] : 1.0) / static_cast<double>(sets.count * (end - begin));
      first += share * sums[2 * sample * sets.channels + c];
      second += share * sums[(2 * sample + 1) * sets.channels + c];
    }
  }

  Index sample, begin, end;  ///< its channels
  double first = 0, second = 0;
};

template <class Values>
struct Moments {
  using Number = NumberOf<Values>;

  op::Sets sets;
  double epsilon = 0, momentum = 0, freedom = 0;
  const double* sums = nullptr;
  Values weight, running_mean, running_variance, means, inverse_deviations, scales;

  COVEY_PORTABLE Index threads() const { return sets.samples * sets.groups; }

  COVEY_PORTABLE void operator()(Index piece) const {
    const SetMeans set(sets, piece, sums, Values());
    const double mean = sums != nullptr ? set.first : running_mean[piece];
    double variance = sums != nullptr ? set.second - mean * mean : running_variance[piece];
    if (sums != nullptr && variance < 0) variance = 0;
    if (sums != nullptr && running_mean) {
      approach(running_mean, piece, mean);
      if (freedom > 0)
        approach(running_variance, piece, variance * static_cast<double>(sets.count) / freedom);
    }
    const auto r = static_cast<Number>(1 / std::sqrt(variance + epsilon));
    for (Index c = set.begin; c < set.end; ++c) {
      const Index i = set.sample * sets.channels + c;
      means.set(i, static_cast<Number>(mean));
      inverse_deviations.set(i, r);
      scales.set(i, weight ? weight[c] * r : r);
    }
  }

  COVEY_PORTABLE void approach(const Values& running, Index i, double value) const {
    running.set(i, static_cast<Number>(running[i] + momentum * (value - running[i])));
  }
};

template <class Values>
Moments<Values> work_for(const op::Moments& o) {
  return {.sets = o.sets,
          .epsilon = o.epsilon,
          .momentum = o.momentum,
          .freedom = static_cast<double>(o.sets.count - o.correction),
          .sums = o.sums.data<double>(),
          .weight = o.weight,
          .running_mean = o.running_mean,
          .running_variance = o.running_variance,
          .means = o.mean,
          .inverse_deviations = o.inverse_deviation,
          .scales = o.scale};
}

template <class Values>
struct MomentsBackward {
  using Number = NumberOf<Values>;

  op::Sets sets;
  const double* sums = nullptr;
  Values weight, inverse_deviations, along_z, along_x, shift;

  COVEY_PORTABLE Index threads() const { return sets.samples * sets.groups; }

  COVEY_PORTABLE void operator()(Index piece) const {
    const SetMeans set(sets, piece, sums, weight);
    for (Index c = set.begin; c < set.end; ++c) {
      const Index i = set.sample * sets.channels + c;
      const double r = inverse_deviations[i];
      along_z.set(i, static_cast<Number>(-r * set.second));
      along_x.set(i, static_cast<Number>(-r * r * set.second));
      shift.set(i, static_cast<Number>(-r * set.first));
    }
  }
};

template <class Values>
MomentsBackward<Values> work_for(const op::MomentsBackward& o) {
  return {o.sets, o.sums.data<double>(), o.weight, o.inverse_deviation, o.along_z, o.along_x,
          o.shift};
}

}  // namespace covey::portable
