#pragma once

#include <cmath>

#include "kernels/array_ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// A piece for each result. With several `runs`, a piece takes one element in so many, and y has
/// that length along the axis.
template <class Values>
struct Reduce {
  bool takes_largest = false;
  op::Along shape;
  Values x, factor, y;
  Index runs = 1;

  COVEY_PORTABLE Index threads() const { return shape.outer * runs * shape.inner; }

  COVEY_PORTABLE void operator()(Index piece) const {
    const Index line = piece / shape.inner;
    const Index first = line / runs * shape.length * shape.inner + piece % shape.inner;
    double result = takes_largest ? -INFINITY : 0;
    for (Index k = line % runs; k < shape.length; k += runs) {
      const Index i = first + k * shape.inner;
      const double value = x[i];
      if (!takes_largest) {
        result += factor ? value * factor[i] : value;
      } else if (value > result || std::isnan(value)) {
        result = value;
      }
    }
    y.set(piece, static_cast<NumberOf<Values>>(result));
  }
};

template <class Values>
Reduce<Values> work_for(const op::Reduce& o) {
  return {o.kind == op::Reduce::Kind::max, o.shape, o.x, o.factor, o.y};
}

}  // namespace covey::portable
