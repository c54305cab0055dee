#pragma once

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// A piece for each weight.
template <class Values>
struct Penalize {
  using Number = NumberOf<Values>;

  Number l1 = 0, l2 = 0;
  Values weights, gradients;

  COVEY_PORTABLE Index threads() const { return weights.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Number weight = weights[i];
    const Number of_length = (weight > 0 ? l1 : 0) - (weight < 0 ? l1 : 0);
    gradients.set(i, gradients[i] + of_length + 2 * l2 * weight);
  }
};

template <class Values>
Penalize<Values> work_for(const op::Penalize& o) {
  using Number = NumberOf<Values>;
  return {static_cast<Number>(o.l1), static_cast<Number>(o.l2), o.weights, o.gradients};
}

}  // namespace covey::portable
