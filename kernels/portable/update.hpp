#pragma once

#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// A piece for each weight. Other ranks' gradients must have been added already.
template <class Values>
struct Update {
  using Number = NumberOf<Values>;

  op::UpdateRule rule;
  const op::Pace* pace = nullptr;
  const double* squared_norm = nullptr;
  Values gradients, weights, momenta, squares, extras;

  COVEY_PORTABLE Index threads() const { return weights.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Number rate = number(pace->rate), decay = number(rule.weight_decay);
    Number w = weights[i];
    Number g = clipped(rule.maximizes ? -gradients[i] : gradients[i]);
    if (rule.optimizer == op::Optimizer::lamb) return gradients.set(i, adam(i, g) + decay * w);
    if (rule.shrinks_weights()) {
      w -= rate * decay * w;
    } else {
      g += decay * w;
    }
    weights.set(i, w - (rule.has_rate_in_momentum() ? 1 : rate) * direction(i, g));
  }

  COVEY_PORTABLE Number direction(Index i, Number g) const {
    switch (rule.optimizer) {
      case op::Optimizer::sgd: return sgd(i, g);
      case op::Optimizer::rmsprop: return rmsprop(i, g);
      case op::Optimizer::nadam: return nadam(i, g);
      case op::Optimizer::adagrad: return g / root(keep(squares, i, squares[i] + g * g));
      case op::Optimizer::adadelta: return adadelta(i, g);
      default: return adam(i, g);
    }
  }

  COVEY_PORTABLE Number sgd(Index i, Number g) const {
    if (rule.momentum <= 0) return g;
    const Number term = inner_rate() * g;
    const Number velocity = gather(i, number(pace->gradient_share) * term);
    return rule.nesterov ? term + number(pace->momentum) * velocity : velocity;
  }

  COVEY_PORTABLE Number rmsprop(Index i, Number g) const {
    Number square = blend(squares, i, g * g, rule.beta2);
    if (rule.centered) {
      const Number mean = blend(extras, i, g, rule.beta2);
      square = square < mean * mean ? 0 : square - mean * mean;
    }
    const Number scaled = g / root(square);
    return rule.momentum > 0 ? gather(i, inner_rate() * scaled) : scaled;
  }

  COVEY_PORTABLE Number adam(Index i, Number g) const {
    const Number mean = blend(momenta, i, g, pace->momentum);
    Number square = blend(squares, i, g * g, rule.beta2);
    if (rule.amsgrad) square = keep(extras, i, extras[i] > square ? extras[i] : square);
    const Number correction = number(pace->second_correction);
    const Number epsilon = number(rule.epsilon) / (rule.is_keras() ? std::sqrt(correction) : 1);
    return mean / number(pace->first_correction) / (std::sqrt(square / correction) + epsilon);
  }

  COVEY_PORTABLE Number nadam(Index i, Number g) const {
    const Number mean = blend(momenta, i, g, pace->momentum);
    const Number square = blend(squares, i, g * g, rule.beta2) / number(pace->second_correction);
    return (number(pace->mean_share) * mean + number(pace->gradient_share) * g) /
           (std::sqrt(square) + number(rule.epsilon));
  }

  COVEY_PORTABLE Number adadelta(Index i, Number g) const {
    const Number square = blend(squares, i, g * g, rule.beta2), epsilon = number(rule.epsilon);
    const Number step = g * std::sqrt((extras[i] + epsilon) / (square + epsilon));
    blend(extras, i, step * step, rule.beta2);
    return step;
  }

  COVEY_PORTABLE Number clipped(Number g) const {
    const Number most = number(rule.clip_norm);
    if (rule.clips_values()) return g > most ? most : g < -most ? -most : g;
    if (!rule.clips_norms()) return g;
    const Number factor = most / (number(std::sqrt(*squared_norm)) + number(1e-6));
    return factor < 1 ? g * factor : g;
  }

  /// What RMSprop and Adagrad divide by.
  COVEY_PORTABLE Number root(Number square) const {
    const Number epsilon = number(rule.epsilon);
    return rule.is_keras() ? std::sqrt(square + epsilon) : std::sqrt(square) + epsilon;
  }

  /// What a momentum's new term is multiplied by.
  COVEY_PORTABLE Number inner_rate() const {
    return rule.has_rate_in_momentum() ? number(pace->rate) : 1;
  }

  COVEY_PORTABLE Number gather(Index i, Number term) const {
    return keep(momenta, i, number(pace->momentum) * momenta[i] + term);
  }

  COVEY_PORTABLE static Number blend(const Values& means, Index i, Number value, double kept) {
    return keep(means, i, means[i] + number(1 - kept) * (value - means[i]));
  }

  COVEY_PORTABLE static Number keep(const Values& slot, Index i, Number value) {
    slot.set(i, value);
    return value;
  }

  COVEY_PORTABLE static Number number(double value) { return static_cast<Number>(value); }
};

template <class Values>
Update<Values> work_for(const op::Update& o) {
  return {o.rule,
          o.pace.data<op::Pace>(),
          o.squared_norm.data<double>(),
          o.gradients,
          o.weights,
          o.momenta,
          o.squares,
          o.extras};
}

/// A piece for each weight.
template <class Values>
struct AverageWeights {
  using Number = NumberOf<Values>;

  const op::Pace* pace = nullptr;
  Values weights, averages;

  COVEY_PORTABLE Index threads() const { return weights.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const auto share = static_cast<Number>(pace->average_share);
    averages.set(i, averages[i] + share * (weights[i] - averages[i]));
    if (pace->takes_average) weights.set(i, averages[i]);
  }
};

template <class Values>
AverageWeights<Values> work_for(const op::AverageWeights& o) {
  return {o.pace.data<op::Pace>(), o.weights, o.averages};
}

}  // namespace covey::portable
