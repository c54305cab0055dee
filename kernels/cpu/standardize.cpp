// Layer norm. A pixel's channels are read again from the first-level cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/standardize.cpp"
#include <hwy/foreach_target.h>

#include <cmath>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The mean of `term(lanes)` over a pixel's channels.
template <class Term>
HWY_INLINE float mean_of(Range channels, const Term& term) {
  Vector sum = zeros();
  sweep(channels, [&](auto lanes) HWY_ATTR {
    sum += hn::IfThenElseZero(hn::FirstN(kFloats, lanes.count), term(lanes));
  });
  return hn::ReduceSum(kFloats, sum) / static_cast<float>(channels.size());
}

/// Calls `work(pixel, its channels)`.
template <class Work>
Kernel for_each_pixel(const Tensor& values, Index pixels, Context& context, const Work& work) {
  return [=, &context] {
    context.parallel(pixels, context.threads_for(values.size), [&](Range part, int) HWY_ATTR {
      const Work own = work;  // or each store would force its captures to be loaded again
      const Index width = values.size / pixels;
      for (Index i = part.begin; i < part.end; ++i) own(i, Range{i * width, (i + 1) * width});
    });
  };
}

Kernel standardize(const op::Standardize& o, Context& context) {
  const Stored x(o.x), z(o.z);
  auto* inverse_deviations = o.inverse_deviations.data<float>();
  const auto work = [=, epsilon = static_cast<float>(o.epsilon)](Index pixel, Range all) HWY_ATTR {
    const Vector mean = splat(mean_of(all, [&](auto lanes) HWY_ATTR { return lanes.load(x); }));
    const auto centred = [&](auto lanes) HWY_ATTR { return lanes.load(x) - mean; };
    const float variance =
        mean_of(all, [&](auto lanes) HWY_ATTR { return centred(lanes) * centred(lanes); });
    const Vector r = splat(inverse_deviations[pixel] = 1 / std::sqrt(variance + epsilon));
    sweep(all, [&](auto lanes) HWY_ATTR { lanes.store(centred(lanes) * r, z); });
  };
  return for_each_pixel(o.x, o.inverse_deviations.size, context, work);
}

Kernel standardize_backward(const op::StandardizeBackward& o, Context& context) {
  const Stored z(o.z), dz(o.dz), dx(o.dx);
  const float* inverse_deviations = o.inverse_deviations.data<float>();
  const auto work = [=](Index pixel, Range all) HWY_ATTR {
    const Vector shift = splat(mean_of(all, [&](auto lanes) HWY_ATTR { return lanes.load(dz); }));
    const Vector slope =
        splat(mean_of(all, [&](auto lanes) HWY_ATTR { return lanes.load(dz) * lanes.load(z); }));
    const Vector r = splat(inverse_deviations[pixel]);
    sweep(all, [&](auto lanes) HWY_ATTR {
      lanes.store(hn::NegMulAdd(lanes.load(z), slope, lanes.load(dz) - shift) * r, dx);
    });
  };
  return for_each_pixel(o.z, o.inverse_deviations.size, context, work);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Standardize, standardize)
COVEY_DISPATCH(op::StandardizeBackward, standardize_backward)

}  // namespace covey::cpu
#endif
