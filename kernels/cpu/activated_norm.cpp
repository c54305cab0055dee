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

template <class Formula>
HWY_FLATTEN void forward(const op::Normalize& o, Range pixels) {
  const Index channels = o.weight.size;
  const float* x = o.x.data<float>();
  const float* mean = o.moments.data<float>();
  const float* weight = o.weight.data<float>();
  const float* bias = o.bias.data<float>();
  const float* addend = o.addend.data<float>();
  auto* y = o.y.data<float>();
  const Number parameter = o.activation->parameter;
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

ActivatedNorm activated_norm_of(op::Function kind) {
  ActivatedNorm loops;
  op::with_formula(kind,
                   [&]<class Formula>(Formula) { loops = {forward<Formula>, backward<Formula>}; });
  return loops;
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

ActivatedNorm ActivatedNorm::of(op::Function kind) {
  HWY_EXPORT_T(versions, activated_norm_of);
  return HWY_DYNAMIC_DISPATCH_T(versions)(kind);
}

}  // namespace covey::cpu
#endif
