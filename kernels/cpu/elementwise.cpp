#include <cmath>
#include <numeric>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

Kernel combine(const op::Combine& o, Context& context) {
  return [o, &context] {
    context.parallel(o.y.size, context.threads_for(o.y.size), [&](Range part, int) HWY_ATTR {
      const float* x = o.x.data<float>();
      const Merging merge = Merging::of(o.merge);
      sweep(part, [=, relu = o.relu, y = o.y.data<float>()](auto lanes) HWY_ATTR {
        const Vector value = merge(lanes.load(x), lanes, 0);
        lanes.store(relu ? rectified(value) : value, y);
      });
    });
  };
}

double squares(const float* x, Range part) {
  constexpr Index kRun = 1024;  // as many as float32 adds up accurately
  double total = 0;
  for (Index begin = part.begin; begin < part.end; begin += kRun) {
    Vector sum = zeros();
    sweep({begin, std::min(begin + kRun, part.end)},
          [&](auto lanes) HWY_ATTR { sum = hn::MulAdd(lanes.load(x), lanes.load(x), sum); });
    total += hn::ReduceSum(kFloats, sum);
  }
  return total;
}

Kernel sum_of_squares(const op::SumOfSquares& o, Context& context) {
  const int threads = context.threads_for(o.x.size);
  context.reserve(threads * sizeof(double));
  return [=, &context] {
    auto* sums = context.workspace<double>();
    context.parallel(o.x.size, threads, [&](Range part, int thread) {
      sums[thread] = squares(o.x.data<float>(), part);
    });
    *o.sum.data<double>() = std::accumulate(sums, sums + threads, 0.0);
  };
}

struct Descent : op::Update {
  std::vector<const float*> more;  ///< the addresses of more_gradients
};

/// Updates the weights in `part` by `direction(lanes, gradient)` times the rate.
template <class Direction>
void descend(const Descent& o, Range part, const Direction& direction) {
  const double rate = o.state.data<op::StepState>()->rate;
  const double norm = o.rule.clip_norm > 0 ? std::sqrt(*o.squared_norm.data<double>()) : 0;
  const bool decoupled = o.rule.optimizer == op::Optimizer::adamw;

  const Vector clip = splat(norm > 0 ? std::min(1.0, o.rule.clip_norm / (norm + 1e-6)) : 1);
  const Vector penalty = splat(decoupled ? 0 : o.rule.weight_decay);
  const Vector shrink = splat(decoupled ? 1 - rate * o.rule.weight_decay : 1);
  const Vector step = splat(rate);
  const float* gradients = o.gradients.data<float>();
  auto* weights = o.weights.data<float>();
  const std::span<const float* const> more = o.more;
  sweep(part, [&](auto lanes) HWY_ATTR {
    const Vector weight = lanes.load(weights);
    Vector sum = lanes.load(gradients);
    for (const float* other : more) sum += lanes.load(other);
    const Vector gradient = hn::MulAdd(penalty, weight, clip * sum);
    lanes.store(hn::NegMulAdd(step, direction(lanes, gradient), shrink * weight), weights);
  });
}

void descend_with_momentum(const Descent& o, Range part) {
  const Vector momentum = splat(o.rule.momentum);
  descend(o, part,
          [=, nesterov = o.rule.nesterov, first = o.first.data<float>()](auto lanes,
                                                                         Vector gradient) HWY_ATTR {
            const Vector velocity = hn::MulAdd(momentum, lanes.load(first), gradient);
            lanes.store(velocity, first);
            return nesterov ? hn::MulAdd(momentum, velocity, gradient) : velocity;
          });
}

void descend_with_adam(const Descent& o, Range part) {
  using Rule = op::UpdateRule;
  const op::StepState& state = *o.state.data<op::StepState>();
  // Both bias corrections move into the denominator, which leaves one division.
  const Vector root_scale = splat(state.first_correction / std::sqrt(state.second_correction));
  const Vector epsilon = splat(state.first_correction * Rule::kEpsilon);
  auto* first = o.first.data<float>();
  auto* second = o.second.data<float>();
  descend(o, part, [=](auto lanes, Vector gradient) HWY_ATTR {
    const Vector mean =
        hn::MulAdd(splat(Rule::kBeta1), lanes.load(first), splat(1 - Rule::kBeta1) * gradient);
    const Vector square = hn::MulAdd(splat(Rule::kBeta2), lanes.load(second),
                                     splat(1 - Rule::kBeta2) * gradient * gradient);
    lanes.store(mean, first);
    lanes.store(square, second);
    return mean / hn::MulAdd(hn::Sqrt(square), root_scale, epsilon);
  });
}

Kernel update(const op::Update& operation, Context& context) {
  Descent o{operation, {}};
  for (const Tensor& gradients : o.more_gradients) o.more.push_back(gradients.data<float>());
  return [o, &context] {
    const Index size = o.weights.size;
    context.parallel(size, context.threads_for(size), [&](Range part, int) HWY_ATTR {
      if (o.rule.optimizer != op::Optimizer::sgd) {
        descend_with_adam(o, part);
      } else if (o.rule.momentum > 0) {
        descend_with_momentum(o, part);
      } else {
        descend(o, part, [](auto /*lanes*/, Vector gradient) HWY_ATTR { return gradient; });
      }
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Combine, combine)
COVEY_DISPATCH(op::SumOfSquares, sum_of_squares)
COVEY_DISPATCH(op::Update, update)

}  // namespace covey::cpu
#endif
