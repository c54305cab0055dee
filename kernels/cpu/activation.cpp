#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/activation.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/number-inl.hpp"
#include "kernels/pointwise.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

using Derivatives = op::formula::Derivatives<Number>;

/// Flattened, since a formula can take in a Number's operations only once it is inlined here.
template <class Formula, class Finish>
HWY_FLATTEN void apply(const float* x, double parameter, Range part, const Finish finish) {
  const Number constant = parameter;
  sweep(part,
        [&](auto lanes) HWY_ATTR { finish(Formula::at(Number(lanes.load(x)), constant), lanes); });
}

/// A kernel that calls `finish(the function's derivatives, lanes)` all over x.
template <class Finish>
Kernel applying(op::Pointwise function, const Tensor& x, Context& context, Finish finish) {
  void (*loop)(const float*, double, Range, Finish) = nullptr;
  op::with_formula(function.kind, [&]<class Formula>(Formula) { loop = apply<Formula, Finish>; });
  return [=, &context] {
    context.parallel(x.size, context.threads_for(x.size), [&](Range part, int) {
      loop(x.data<float>(), function.parameter, part, finish);
    });
  };
}

Kernel activate(const op::Activate& o, Context& context) {
  auto* y = o.y.data<float>();
  return applying(o.function, o.x, context, [=](const Derivatives& f, auto lanes) HWY_ATTR {
    lanes.store(f.value.vector, y);
  });
}

Kernel activate_backward(const op::ActivateBackward& o, Context& context) {
  const float* dy = o.dy.data<float>();
  auto* dx = o.dx.data<float>();
  return applying(o.function, o.x, context, [=](const Derivatives& f, auto lanes) HWY_ATTR {
    lanes.store(lanes.load(dy) * f.slope.vector, dx);
  });
}

Kernel activate_curvature(const op::ActivateCurvature& o, Context& context) {
  const float* tx = o.tx.data<float>();
  const float* dy = o.dy.data<float>();
  const Merging merge = Merging::of(o.merge);
  auto* dx = o.dx.data<float>();
  return applying(o.function, o.x, context, [=](const Derivatives& f, auto lanes) HWY_ATTR {
    lanes.store(merge(lanes.load(dy) * f.curvature.vector * lanes.load(tx), lanes, 0), dx);
  });
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Activate, activate)
COVEY_DISPATCH(op::ActivateBackward, activate_backward)
COVEY_DISPATCH(op::ActivateCurvature, activate_curvature)

}  // namespace covey::cpu
#endif
