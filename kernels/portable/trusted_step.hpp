#pragma once

#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// A piece for each weight.
template <class Values>
struct TrustedStep {
  using Number = NumberOf<Values>;

  const op::Pace* pace = nullptr;
  const double* squared_norms = nullptr;
  Values direction, weights;

  COVEY_PORTABLE Index threads() const { return weights.size(); }

  /// The rate times the ratio of the norms.
  COVEY_PORTABLE Number step() const {
    const auto of_weights = static_cast<Number>(squared_norms[0]);
    const auto of_direction = static_cast<Number>(squared_norms[1]);
    const auto rate = static_cast<Number>(pace->rate);
    if (of_weights == 0 || of_direction == 0) return rate;
    return rate * std::sqrt(of_weights) / std::sqrt(of_direction);
  }

  COVEY_PORTABLE void operator()(Index i) const {
    weights.set(i, weights[i] - step() * direction[i]);
  }
};

template <class Values>
TrustedStep<Values> work_for(const op::TrustedStep& o) {
  return {o.pace.data<op::Pace>(), o.squared_norms.data<double>(), o.direction, o.weights};
}

}  // namespace covey::portable
