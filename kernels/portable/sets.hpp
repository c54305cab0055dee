#pragma once

#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

/// Normalisation within samples.
namespace covey::portable {

/// A piece for each set. With several `runs`, a piece takes one pixel in so many, and each sample
/// gets that many shares of all its means, for AddRuns.
template <class Values>
struct SetMeans {
  op::Sets sets;
  Values x, factor;
  double* means = nullptr;
  Index runs = 1;

  COVEY_PORTABLE Index threads() const { return sets.count() * runs; }

  COVEY_PORTABLE void operator()(Index piece) const {
    const Index width = sets.width();
    const Index run = piece / sets.groups;
    const Index first = run / runs * sets.pixels * sets.channels + piece % sets.groups * width;
    double sum = 0;
    double products = 0;
    for (Index pixel = run % runs; pixel < sets.pixels; pixel += runs) {
      const Index begin = first + pixel * sets.channels;
      for (Index i = begin; i < begin + width; ++i) {
        const double value = x[i];
        sum += value;
        products += value * factor[i];
      }
    }
    const auto size = static_cast<double>(sets.pixels * width);
    means[2 * piece] = sum / size;
    means[2 * piece + 1] = products / size;
  }
};

template <class Values>
SetMeans<Values> work_for(const op::SetMeans& o) {
  return {o.sets, o.x, o.factor, o.means.data<double>()};
}

/// What op::Standardize knows of each set.
struct SetStatistics {
  /// y = (x - shift - z slope) scale
  template <class Number>
  struct Terms {
    Number shift, slope, scale;
  };

  double epsilon = 0;
  const double* moments = nullptr;
  const double* means = nullptr;

  static SetStatistics of(const op::Standardize& o) {
    return {o.epsilon, o.moments.data<double>(), o.means.data<double>()};
  }

  template <class Number>
  COVEY_PORTABLE Terms<Number> terms(Index set) const {
    const double variance = moments[2 * set + 1] - moments[2 * set] * moments[2 * set];
    const auto padded = static_cast<Number>((variance < 0 ? 0 : variance) + epsilon);
    return {static_cast<Number>(means[2 * set]), static_cast<Number>(means[2 * set + 1]),
            1 / std::sqrt(padded)};
  }
};

/// A piece for each element.
template <class Values>
struct Standardize {
  op::Sets sets;
  SetStatistics statistics;
  Values x, z, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Index sample = i / (sets.pixels * sets.channels);
    const Index set = sample * sets.groups + i % sets.channels / sets.width();
    const auto [shift, slope, scale] = statistics.terms<NumberOf<Values>>(set);
    y.set(i, ((x ? x[i] : 0) - shift - (z ? z[i] * slope : 0)) * scale);
  }
};

template <class Values>
Standardize<Values> work_for(const op::Standardize& o) {
  return {o.sets, SetStatistics::of(o), o.x, o.z, o.y};
}

}  // namespace covey::portable
