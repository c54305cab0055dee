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

/// A thread for each sample, like CrossEntropy.
struct CrossEntropyTangent {
  Index batch = 0, classes = 0;
  Values logits, tlogits, tdlogits;

  COVEY_PORTABLE Index threads() const { return batch; }

  COVEY_PORTABLE void operator()(Index n) const {
    const Index first = n * classes;
    float largest = logits[first];
    for (Index i = first; i < first + classes; ++i) largest = fmaxf(largest, logits[i]);

    double total = 0;
    double weighted = 0;
    for (Index i = first; i < first + classes; ++i) {
      const double odds = expf(logits[i] - largest);
      total += odds;
      weighted += odds * tlogits[i];
    }
    const double share = 1 / total;
    for (Index i = first; i < first + classes; ++i) {
      const double p = expf(logits[i] - largest) * share;
      tdlogits.set(i, static_cast<float>(p * (tlogits[i] - weighted * share)));
    }
  }
};

inline CrossEntropyTangent work_for(const op::CrossEntropyTangent& o) {
  return {.batch = o.batch,
          .classes = o.logits.size / o.batch,
          .logits = o.logits,
          .tlogits = o.tlogits,
          .tdlogits = o.tdlogits};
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
