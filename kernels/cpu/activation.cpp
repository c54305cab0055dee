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

template <class Formula>
void forward(double parameter, const float* x, float* y, Range part) {
  apply<Formula>(x, parameter, part, [=](const Derivatives& f, auto lanes) HWY_ATTR {
    lanes.store(f.value.vector, y);
  });
}

template <class Formula>
void backward(double parameter, const float* x, const float* dy, float* dx, Range part) {
  apply<Formula>(x, parameter, part, [=](const Derivatives& f, auto lanes) HWY_ATTR {
    lanes.store(lanes.load(dy) * f.slope.vector, dx);
  });
}

Kernel activate(const op::Activate& o, Context& context) {
  decltype(&forward<op::formula::Relu>) loop = nullptr;
  op::with_formula(o.function.kind, [&]<class Formula>(Formula) { loop = forward<Formula>; });
  return [=, &context] {
    context.parallel(o.x.size, context.threads_for(o.x.size), [&](Range part, int /*thread*/) {
      loop(o.function.parameter, o.x.data<float>(), o.y.data<float>(), part);
    });
  };
}

Kernel activate_backward(const op::ActivateBackward& o, Context& context) {
  decltype(&backward<op::formula::Relu>) loop = nullptr;
  op::with_formula(o.function.kind, [&]<class Formula>(Formula) { loop = backward<Formula>; });
  return [=, &context] {
    context.parallel(o.x.size, context.threads_for(o.x.size), [&](Range part, int /*thread*/) {
      loop(o.function.parameter, o.x.data<float>(), o.dy.data<float>(), o.dx.data<float>(), part);
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Activate, activate)
COVEY_DISPATCH(op::ActivateBackward, activate_backward)

}  // namespace covey::cpu
#endif
