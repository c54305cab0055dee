// The kernels that only Hessian-vector products need.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/tangents.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// Follows the taps of output pixel `pixel`, counted through the whole batch.
HWY_INLINE void follow_taps(const op::MaxPoolTangent& o, const std::int32_t* steps, Index pixel) {
  const op::Sliding& s = o.shape;
  const Index channels = s.in.channels;
  const Index line = pixel / s.out.width;
  const Index slice = s.window.slice(line / s.out.height % s.out.depth, 0);
  const Index row = s.window.row(line % s.out.height, 0);
  const Index column = s.window.column(pixel % s.out.width, 0);
  // The window's corner may lie in the padding, but no tap that was chosen does.
  const Index corner = ((slice * s.in.height + row) * s.in.width + column) * channels;
  const float* image = o.tx.data<float>() + pixel / s.out.pixels() * s.in.size();
  const std::int32_t* taps = o.taps.data<std::int32_t>() + pixel * channels;
  float* ty = o.ty.data<float>() + pixel * channels;
  for (Index c = 0; c < channels; ++c) ty[c] = image[corner + steps[taps[c]] + c];
}

Kernel max_pool_tangent(const op::MaxPoolTangent& o, Context& context) {
  const op::Sliding& s = o.shape;
  std::vector<std::int32_t> steps;  // from a window's corner to each of its taps
  const Extent& kernel = s.window.kernel;
  for (Index tap = 0; tap < kernel.volume(); ++tap) {
    const Index rows = tap / kernel.area() * s.in.height + tap / kernel.width % kernel.height;
    const Index pixels = rows * s.in.width + tap % kernel.width;
    steps.push_back(static_cast<std::int32_t>(pixels * s.in.channels));
  }
  return [o, steps, pixels = s.batch * s.out.pixels(), &context] {
    context.parallel(pixels, context.threads_for(o.ty.size), [&](Range part, int) HWY_ATTR {
      for (Index pixel = part.begin; pixel < part.end; ++pixel) follow_taps(o, steps.data(), pixel);
    });
  };
}

/// Plain loops, which the compiler widens for each instruction set.
void add_to(double* sums, const float* x, const float* addend, Range part) {
  if (addend == nullptr) {
    for (Index i = part.begin; i < part.end; ++i) sums[i] += x[i];
  } else {
    for (Index i = part.begin; i < part.end; ++i) sums[i] += static_cast<double>(x[i]) + addend[i];
  }
}

Kernel accumulate(const op::Accumulate& o, Context& context) {
  return [o, &context] {
    context.parallel(o.x.size, context.threads_for(o.x.size), [&](Range part, int) {
      add_to(o.sums.data<double>(), o.x.data<float>(), o.addend.data<float>(), part);
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::MaxPoolTangent, max_pool_tangent)
COVEY_DISPATCH(op::Accumulate, accumulate)

}  // namespace covey::cpu
#endif
