#pragma once

#include "kernels/cuda/device/elementwise.hpp"
#include "kernels/ops.hpp"

/// The kernels that only Hessian-vector products need.
namespace covey::cuda::device {

COVEY_PORTABLE inline float second_derivative(Activation function, float x) {
  if (function == Activation::gelu) {
    constexpr float kInverseRoot2Pi = 0.39894228F;
    return kInverseRoot2Pi * expf(-x * x / 2) * (2 - x * x);
  }
  if (function == Activation::tanh) {
    const Tangent t = tangent(function, x);
    return -2 * t.value * t.slope;
  }
  const Tangent s = tangent(Activation::sigmoid, x);
  if (function == Activation::sigmoid) return s.slope * (1 - 2 * s.value);
  if (function == Activation::silu) return s.slope * (2 + x * (1 - 2 * s.value));
  return 0;
}

struct ActivateBackwardTangent {
  Activation function = Activation::none;
  Values x, tx, dy, tdy, tdx;

  COVEY_PORTABLE Index threads() const { return tdx.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded at = x.load(pack);
    const Loaded moves = tx.load(pack);
    const Loaded gradients = dy.load(pack);
    const Loaded changes = tdy.load(pack);
    Pack<float> values{};
    COVEY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      values[lane] = changes[lane] * tangent(function, at[lane]).slope +
                     gradients[lane] * second_derivative(function, at[lane]) * moves[lane];
    }
    tdx.store(pack, values);
  }
};

struct MaxPoolTangent {
  op::Sliding shape;
  const std::int32_t* taps = nullptr;
  Values tx, ty;

  COVEY_PORTABLE Index threads() const { return ty.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Window& w = shape.window;
    const Place out = Place::of(i, shape.out);
    const Place in{out.sample, w.row(out.row, taps[i] / w.kernel.width),
                   w.column(out.column, taps[i] % w.kernel.width), out.channel};
    ty.set(i, tx[in.in(shape.in)]);
  }
};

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

struct Accumulate {
  Values x, addend;
  double* sums = nullptr;

  COVEY_PORTABLE Index threads() const { return x.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    sums[i] += static_cast<double>(x[i]) + (addend ? addend[i] : 0);
  }
};

}  // namespace covey::cuda::device
