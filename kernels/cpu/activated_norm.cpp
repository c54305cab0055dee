// The passes of a batch norm that can include the activation after it.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activated_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/activated_norm.hpp"
#include "kernels/cpu/number-inl.hpp"
#include "kernels/pointwise.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The processor's own prefetching stops at the end of each page.
HWY_INLINE void read_ahead(Index at, const float* first, const float* second) {
  prefetch(first + at + 1024);
  prefetch(second + at + 1024);
}

struct Identity {
  static op::formula::Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return {x, 1, 0};
  }
};

template <class Formula>
HWY_FLATTEN void forward(const op::Normalize& o, Range pixels) {
  const Index channels = o.weight.size;
  const float* x = o.x.data<float>();
  const float* mean = o.moments.data<float>();
  const float* weight = o.weight.data<float>();
  const float* bias = o.bias.data<float>();
  const float* addend = o.addend.data<float>();
  auto* y = o.y.data<float>();
  const Number parameter = o.activation ? o.activation->parameter : 0;
  for_each_vector(pixels, channels, [&, relu = o.relu](Index at, auto lanes) HWY_ATTR {
    read_ahead(at + lanes.at, x, y);
    const Vector scale = lanes.load(weight) * lanes.load(mean + channels);
    Vector value = hn::MulAdd(lanes.load(x + at) - lanes.load(mean), scale, lanes.load(bias));
    if (addend != nullptr) value += lanes.load(addend + at);
    if (relu) value = rectified(value);
    lanes.store(Formula::at(Number(value), parameter).value.vector, y + at);
  });
}

template <class Formula>
HWY_FLATTEN void backward(const op::NormalizeBackwardWeights& o, Range pixels, float* sums) {
  const Index channels = o.dbias.size;
  const float* x = o.x.data<float>();
  const float* mean = o.moments.data<float>();
  const float* weight = o.after.weight.data<float>();
  const float* bias = o.after.bias.data<float>();
  const float* given = o.after.dy.data<float>();
  auto* dy = o.dy.data<float>();
  const Number parameter = o.after.function.parameter;
  for_each_vector(pixels, channels, [&](Index at, auto lanes) HWY_ATTR {
    read_ahead(at + lanes.at, x, given);
    const Vector centred = lanes.load(x + at) - lanes.load(mean);
    const Vector scale = lanes.load(weight) * lanes.load(mean + channels);
    const Number normal(hn::MulAdd(centred, scale, lanes.load(bias)));
    const Vector gradient = lanes.load(given + at) * Formula::at(normal, parameter).slope.vector;
    lanes.store(gradient, dy + at);
    lanes.store(lanes.load(sums) + gradient, sums);
    lanes.store(hn::MulAdd(gradient, centred, lanes.load(sums + channels)), sums + channels);
  });
}

Kernel normalize(const op::Normalize& o, Context& context) {
  auto* loop = forward<Identity>;
  if (o.activation)
    op::with_formula(o.activation->kind, [&]<class Formula>(Formula) { loop = forward<Formula>; });
  return [=, &context] {
    context.parallel(o.x.size / o.weight.size, context.threads_for(o.x.size),
                     [&](Range part, int) { loop(o, part); });
  };
}

GradientLoop gradient_loop_of(op::Function kind) {
  GradientLoop loop = nullptr;
  op::with_formula(kind, [&]<class Formula>(Formula) { loop = backward<Formula>; });
  return loop;
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Normalize, normalize)

GradientLoop gradient_loop_through(op::Function kind) {
  HWY_EXPORT_T(versions, gradient_loop_of);
  return HWY_DYNAMIC_DISPATCH_T(versions)(kind);
}

}  // namespace covey::cpu
#endif
