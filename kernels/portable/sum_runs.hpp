#pragma once

#include "kernels/portable/values.hpp"
#include "kernels/sample_ops.hpp"

namespace covey::portable {

/// A piece of work is a sum.
struct SumRuns {
  Index runs = 0, width = 0, size = 0;
  const double* x = nullptr;
  double* y = nullptr;

  COVEY_PORTABLE Index threads() const { return size; }

  COVEY_PORTABLE void operator()(Index i) const {
    double sum = 0;
    for (Index run = 0; run < runs; ++run) sum += x[(i / width * runs + run) * width + i % width];
    y[i] = sum;
  }
};

template <class Values>
SumRuns work_for(const op::SumRuns& o) {
  return {o.runs, o.width, o.y.size, o.x.data<double>(), o.y.data<double>()};
}

}  // namespace covey::portable
