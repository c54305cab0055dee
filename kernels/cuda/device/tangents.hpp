#pragma once

#include <cmath>

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

/// The kernels that only Hessian-vector products need.
namespace covey::cuda::device {

struct MaxPoolTangent {
  op::Sliding shape;
  const std::int32_t* taps = nullptr;
  Values tx, ty;

  COVEY_PORTABLE Index threads() const { return ty.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Window& w = shape.window;
    const Place out = Place::of(i, shape.out);
    const Place in{out.sample, w.row(out.row, taps[i] / w.kernel.width % w.kernel.height),
                   w.column(out.column, taps[i] % w.kernel.width), out.channel,
                   w.slice(out.slice, taps[i] / w.kernel.area())};
    ty.set(i, tx[in.in(shape.in)]);
  }
};

inline MaxPoolTangent work_for(const op::MaxPoolTangent& o) {
  return {.shape = o.shape, .taps = o.taps.data<std::int32_t>(), .tx = o.tx, .ty = o.ty};
}

struct Accumulate {
  Values x, addend;
  double* sums = nullptr;

  COVEY_PORTABLE Index threads() const { return x.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    sums[i] += static_cast<double>(x[i]) + (addend ? addend[i] : 0);
  }
};

inline Accumulate work_for(const op::Accumulate& o) {
  return {.x = o.x, .addend = o.addend, .sums = o.sums.data<double>()};
}

}  // namespace covey::cuda::device
