#pragma once

#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

/// Layer norm. A piece of work is a pixel.
namespace covey::portable {

template <class Values>
struct Standardize {
  using Number = NumberOf<Values>;

  double epsilon = 0;
  Values x, z, inverse_deviations;

  COVEY_PORTABLE Index threads() const { return inverse_deviations.size(); }

  COVEY_PORTABLE void operator()(Index pixel) const {
    const Index width = x.size() / threads(), first = pixel * width;
    double sum = 0, squares = 0;
    for (Index i = first; i < first + width; ++i) sum += x[i];
    const auto mean = static_cast<Number>(sum / static_cast<double>(width));
    for (Index i = first; i < first + width; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const auto r =
        static_cast<Number>(1 / std::sqrt(squares / static_cast<double>(width) + epsilon));
    inverse_deviations.set(pixel, r);
    for (Index i = first; i < first + width; ++i) z.set(i, (x[i] - mean) * r);
  }
};

template <class Values>
Standardize<Values> work_for(const op::Standardize& o) {
  return {o.epsilon, o.x, o.z, o.inverse_deviations};
}

template <class Values>
struct StandardizeBackward {
  using Number = NumberOf<Values>;

  Values z, inverse_deviations, dz, dx;

  COVEY_PORTABLE Index threads() const { return inverse_deviations.size(); }

  COVEY_PORTABLE void operator()(Index pixel) const {
    const Index width = z.size() / threads(), first = pixel * width;
    double sum = 0, products = 0;
    for (Index i = first; i < first + width; ++i) {
      sum += dz[i];
      products += dz[i] * z[i];
    }
    const auto shift = static_cast<Number>(sum / static_cast<double>(width));
    const auto slope = static_cast<Number>(products / static_cast<double>(width));
    for (Index i = first; i < first + width; ++i)
      dx.set(i, (dz[i] - shift - z[i] * slope) * inverse_deviations[pixel]);
  }
};

template <class Values>
StandardizeBackward<Values> work_for(const op::StandardizeBackward& o) {
  return {o.z, o.inverse_deviations, o.dz, o.dx};
}

}  // namespace covey::portable
