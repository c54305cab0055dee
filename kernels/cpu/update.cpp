// The optimisers.
#include <cmath>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"
#include "kernels/portable/penalize.hpp"
#include "kernels/portable/trusted_step.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

struct Descent : op::Update {
  std::vector<const float*> more;  ///< the addresses of more_gradients
};

/// Calls `visit(lanes, weight, the summed and clipped gradient + penalty weight)` all over `part`.
template <class Visit>
HWY_INLINE void for_each_gradient(const Descent& o, Range part, double penalty,
                                  const Visit& visit) {
  const double norm = o.rule.clips_norms() ? std::sqrt(*o.squared_norm.data<double>()) : 0;
  const Vector clip = splat(norm > 0 ? std::min(1.0, o.rule.clip_norm / (norm + 1e-6)) : 1);
  const bool clips_values = o.rule.clips_values();
  const Vector most = splat(o.rule.clip_norm);
  const Vector decay = splat(penalty);
  const float* gradients = o.gradients.data<float>();
  const float* weights = o.weights.data<float>();
  const std::span<const float* const> more = o.more;
  sweep(part, [&](auto lanes) HWY_ATTR {
    const Vector weight = lanes.load(weights);
    Vector sum = lanes.load(gradients);
    for (const float* other : more) sum += lanes.load(other);
    if (clips_values) sum = hn::Clamp(sum, hn::Neg(most), most);
    visit(lanes, weight, hn::MulAdd(decay, weight, clip * sum));
  });
}

double rate_of(const op::Update& o) { return o.state.data<op::StepState>()->rate; }

/// What a momentum's new term is multiplied by.
double inner_rate(const op::Update& o) { return o.rule.has_rate_in_momentum() ? rate_of(o) : 1; }

/// Updates the weights in `part` by `direction(lanes, gradient)` times the rate, unless that has
/// it.
template <class Direction>
void descend(const Descent& o, Range part, const Direction direction) {
  const double rate = rate_of(o);
  const bool decoupled = o.rule.shrinks_weights();
  const Vector shrink = splat(decoupled ? 1 - rate * o.rule.weight_decay : 1);
  const Vector step = splat(o.rule.has_rate_in_momentum() ? 1 : rate);
  auto* weights = o.weights.data<float>();
  const auto move = [&](auto lanes, Vector weight, Vector gradient) HWY_ATTR {
    lanes.store(hn::NegMulAdd(step, direction(lanes, gradient), shrink * weight), weights);
  };
  for_each_gradient(o, part, decoupled ? 0 : o.rule.weight_decay, move);
}

/// A slot that keeps a share of its value at each step.
struct Fading {
  float* values;
  double kept;

  template <class Lanes>
  HWY_INLINE Vector add(Lanes lanes, Vector term) const {
    const Vector value = hn::MulAdd(splat(kept), lanes.load(values), term);
    lanes.store(value, values);
    return value;
  }
  /// What a new term is multiplied by, for the slot to be an average.
  HWY_INLINE Vector share() const { return splat(1 - kept); }
};

void sgd(const Descent& o, Range part) {
  descend(o, part, [](auto /*lanes*/, Vector gradient) HWY_ATTR { return gradient; });
}

void sgd_with_momentum(const Descent& o, Range part) {
  const Fading momentum{o.first.data<float>(), o.rule.momentum};
  const double rate = inner_rate(o);
  descend(o, part, [=, nesterov = o.rule.nesterov](auto lanes, Vector gradient) HWY_ATTR {
    const Vector term = splat(rate) * gradient;
    const Vector velocity = momentum.add(lanes, term);
    return nesterov ? hn::MulAdd(splat(momentum.kept), velocity, term) : velocity;
  });
}

void rmsprop(const Descent& o, Range part) {
  const Fading squares{o.first.data<float>(), o.rule.beta2};
  const Fading momentum{o.second.data<float>(), o.rule.momentum};
  const double rate = inner_rate(o);
  const double under = o.rule.is_keras() ? o.rule.epsilon : 0, beside = o.rule.epsilon - under;
  descend(o, part, [=](auto lanes, Vector gradient) HWY_ATTR {
    const Vector square = squares.add(lanes, squares.share() * gradient * gradient);
    const Vector scaled = gradient / (hn::Sqrt(square + splat(under)) + splat(beside));
    return momentum.kept > 0 ? momentum.add(lanes, splat(rate) * scaled) : scaled;
  });
}

auto adams_direction(const op::Update& o) {
  const op::StepState& state = *o.state.data<op::StepState>();
  // Both bias corrections move into the denominator, which leaves one division.
  const double root_scale = state.first_correction / std::sqrt(state.second_correction);
  const double epsilon = (o.rule.is_keras() ? root_scale : state.first_correction) * o.rule.epsilon;
  const Fading means{o.first.data<float>(), o.rule.beta1};
  const Fading squares{o.second.data<float>(), o.rule.beta2};
  return [=](auto lanes, Vector gradient) HWY_ATTR {
    const Vector mean = means.add(lanes, means.share() * gradient);
    const Vector square = squares.add(lanes, squares.share() * gradient * gradient);
    return mean / hn::MulAdd(hn::Sqrt(square), splat(root_scale), splat(epsilon));
  };
}

void adam(const Descent& o, Range part) { descend(o, part, adams_direction(o)); }

void lamb(const Descent& o, Range part) {
  const auto direction = adams_direction(o);
  const Vector decay = splat(o.rule.weight_decay);
  auto* result = o.gradients.data<float>();
  for_each_gradient(o, part, 0, [&](auto lanes, Vector weight, Vector gradient) HWY_ATTR {
    lanes.store(hn::MulAdd(decay, weight, direction(lanes, gradient)), result);
  });
}

using Method = void (*)(const Descent&, Range);

Method method_of(const op::UpdateRule& rule) {
  switch (rule.optimizer) {
    case op::Optimizer::sgd: return rule.momentum > 0 ? sgd_with_momentum : sgd;
    case op::Optimizer::rmsprop: return rmsprop;
    case op::Optimizer::lamb: return lamb;
    case op::Optimizer::adam:
    case op::Optimizer::adamw: break;
  }
  return adam;
}

Kernel update(const op::Update& operation, Context& context) {
  Descent o{operation, {}};
  for (const Tensor& gradients : o.more_gradients) o.more.push_back(gradients.data<float>());
  return [o, method = method_of(o.rule), &context] {
    const Index size = o.weights.size;
    context.parallel(size, context.threads_for(size), [&](Range part, int) { method(o, part); });
  };
}

Kernel penalize(const op::Penalize& o, Context& context) {
  return in_pieces(portable::work_for<portable::HostValues<float>>(o), o.weights.size, context);
}

Kernel trusted_step(const op::TrustedStep& o, Context& context) {
  return [o, &context] {
    const Index size = o.weights.size;
    context.parallel(size, context.threads_for(size), [&](Range part, int) HWY_ATTR {
      const Vector step = splat(portable::work_for<portable::HostValues<float>>(o).step());
      const float* direction = o.direction.data<float>();
      sweep(part, [&, weights = o.weights.data<float>()](auto lanes) HWY_ATTR {
        lanes.store(hn::NegMulAdd(step, lanes.load(direction), lanes.load(weights)), weights);
      });
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Penalize, penalize)
COVEY_DISPATCH(op::Update, update)
COVEY_DISPATCH(op::TrustedStep, trusted_step)

}  // namespace covey::cpu
#endif
