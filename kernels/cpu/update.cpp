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
  const double share = norm > 0 ? std::min(1.0, o.rule.clip_norm / (norm + 1e-6)) : 1;
  const Vector clip = splat(o.rule.maximizes ? -share : share);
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

const op::Pace& pace_of(const op::Update& o) { return *o.pace.data<op::Pace>(); }

/// What a momentum's new term is multiplied by.
double inner_rate(const op::Update& o) {
  return o.rule.has_rate_in_momentum() ? pace_of(o).rate : 1;
}

/// Updates the weights in `part` by `direction(lanes, gradient)` times the rate, unless that has
/// it.
template <class Direction>
void descend(const Descent& o, Range part, const Direction direction) {
  const double rate = pace_of(o).rate;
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
  const Fading momentum{o.momenta.data<float>(), pace_of(o).momentum};
  // Nesterov's momentum has no dampening.
  const double share = inner_rate(o) * pace_of(o).gradient_share;
  descend(o, part, [=, nesterov = o.rule.nesterov](auto lanes, Vector gradient) HWY_ATTR {
    const Vector term = splat(share) * gradient;
    const Vector velocity = momentum.add(lanes, term);
    return nesterov ? hn::MulAdd(splat(momentum.kept), velocity, term) : velocity;
  });
}

/// What RMSprop and Adagrad divide by.
auto root_of(const op::UpdateRule& rule) {
  const double under = rule.is_keras() ? rule.epsilon : 0, beside = rule.epsilon - under;
  return [=](Vector square) HWY_ATTR { return hn::Sqrt(square + splat(under)) + splat(beside); };
}

void rmsprop(const Descent& o, Range part) {
  const Fading squares{o.squares.data<float>(), o.rule.beta2};
  const Fading means{o.extras.data<float>(), o.rule.beta2};
  const Fading momentum{o.momenta.data<float>(), pace_of(o).momentum};
  const double rate = inner_rate(o);
  const auto root = root_of(o.rule);
  descend(o, part, [=, rule = o.rule](auto lanes, Vector gradient) HWY_ATTR {
    Vector square = squares.add(lanes, squares.share() * gradient * gradient);
    if (rule.centered) {
      const Vector mean = means.add(lanes, means.share() * gradient);
      square = rectified(hn::NegMulAdd(mean, mean, square));
    }
    const Vector scaled = gradient / root(square);
    return rule.momentum > 0 ? momentum.add(lanes, splat(rate) * scaled) : scaled;
  });
}

void adagrad(const Descent& o, Range part) {
  const Fading sums{o.squares.data<float>(), 1};
  descend(o, part, [=, root = root_of(o.rule)](auto lanes, Vector gradient) HWY_ATTR {
    return gradient / root(sums.add(lanes, gradient * gradient));
  });
}

void adadelta(const Descent& o, Range part) {
  const Fading squares{o.squares.data<float>(), o.rule.beta2};
  const Fading steps{o.extras.data<float>(), o.rule.beta2};
  descend(o, part, [=, epsilon = o.rule.epsilon](auto lanes, Vector gradient) HWY_ATTR {
    const Vector square = squares.add(lanes, squares.share() * gradient * gradient);
    const Vector ratio = (lanes.load(steps.values) + splat(epsilon)) / (square + splat(epsilon));
    const Vector step = gradient * hn::Sqrt(ratio);
    steps.add(lanes, steps.share() * step * step);
    return step;
  });
}

void nadam(const Descent& o, Range part) {
  const op::Pace pace = pace_of(o);
  const double root_scale = 1 / std::sqrt(pace.second_correction);
  const Fading means{o.momenta.data<float>(), pace.momentum};
  const Fading squares{o.squares.data<float>(), o.rule.beta2};
  descend(o, part, [=, epsilon = o.rule.epsilon](auto lanes, Vector gradient) HWY_ATTR {
    const Vector mean = means.add(lanes, means.share() * gradient);
    const Vector square = squares.add(lanes, squares.share() * gradient * gradient);
    return hn::MulAdd(splat(pace.mean_share), mean, splat(pace.gradient_share) * gradient) /
           hn::MulAdd(hn::Sqrt(square), splat(root_scale), splat(epsilon));
  });
}

auto adams_direction(const op::Update& o) {
  const op::Pace& pace = pace_of(o);
  // Both bias corrections move into the denominator, which leaves one division.
  const double root_scale = pace.first_correction / std::sqrt(pace.second_correction);
  const double epsilon = (o.rule.is_keras() ? root_scale : pace.first_correction) * o.rule.epsilon;
  const Fading means{o.momenta.data<float>(), pace.momentum};
  const Fading squares{o.squares.data<float>(), o.rule.beta2};
  float* largest = o.rule.amsgrad ? o.extras.data<float>() : nullptr;
  return [=](auto lanes, Vector gradient) HWY_ATTR {
    const Vector mean = means.add(lanes, means.share() * gradient);
    Vector square = squares.add(lanes, squares.share() * gradient * gradient);
    if (largest != nullptr) {
      square = hn::Max(square, lanes.load(largest));
      lanes.store(square, largest);
    }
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
    case op::Optimizer::nadam: return nadam;
    case op::Optimizer::adagrad: return adagrad;
    case op::Optimizer::adadelta: return adadelta;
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

Kernel average_weights(const op::AverageWeights& o, Context& context) {
  return [o, &context] {
    const Index size = o.weights.size;
    context.parallel(size, context.threads_for(size), [&](Range part, int) HWY_ATTR {
      const op::Pace pace = *o.pace.data<op::Pace>();
      auto* weights = o.weights.data<float>();
      auto* averages = o.averages.data<float>();
      sweep(part, [=](auto lanes) HWY_ATTR {
        const Vector old = lanes.load(averages);
        const Vector average =
            hn::MulAdd(splat(pace.average_share), lanes.load(weights) - old, old);
        lanes.store(average, averages);
        if (pace.takes_average) lanes.store(average, weights);
      });
    });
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
COVEY_DISPATCH(op::AverageWeights, average_weights)
COVEY_DISPATCH(op::TrustedStep, trusted_step)

}  // namespace covey::cpu
#endif
