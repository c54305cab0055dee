#pragma once

#include <cmath>

#include "kernels/ops.hpp"

namespace covey::cuda::device {

struct Update {
  op::UpdateRule rule;
  Index size = 0;
  const op::StepState* state = nullptr;
  const double* squared_norm = nullptr;
  float* gradients = nullptr;
  float* weights = nullptr;
  float* first = nullptr;
  float* second = nullptr;

  COVEY_PORTABLE Index threads() const { return size; }

  COVEY_PORTABLE void operator()(Index i) const {
    const auto rate = static_cast<float>(state->rate);
    const auto decay = static_cast<float>(rule.weight_decay);
    float w = weights[i];
    float g = clipped(gradients[i]);
    if (rule.optimizer == op::Optimizer::lamb) {
      gradients[i] = adam(i, g) + decay * w;
      return;
    }
    if (rule.shrinks_weights()) {
      w -= rate * decay * w;
    } else {
      g += decay * w;
    }
    weights[i] = w - (rule.has_rate_in_momentum() ? 1 : rate) * direction(i, g);
  }

  COVEY_PORTABLE float direction(Index i, float g) const {
    if (rule.optimizer == op::Optimizer::sgd) return sgd(i, g);
    return rule.optimizer == op::Optimizer::rmsprop ? rmsprop(i, g) : adam(i, g);
  }

  COVEY_PORTABLE float clipped(float g) const {
    const auto most = static_cast<float>(rule.clip_norm);
    if (rule.clips_values()) return g > most ? most : g < -most ? -most : g;
    if (!rule.clips_norms()) return g;
    return g * fminf(1, most / (static_cast<float>(sqrt(*squared_norm)) + 1e-6F));
  }

  /// What a momentum's new term is multiplied by.
  COVEY_PORTABLE float inner_rate() const {
    return rule.has_rate_in_momentum() ? static_cast<float>(state->rate) : 1;
  }

  COVEY_PORTABLE float sgd(Index i, float g) const {
    if (rule.momentum <= 0) return g;
    const auto momentum = static_cast<float>(rule.momentum);
    const float term = inner_rate() * g;
    const float velocity = first[i] = momentum * first[i] + term;
    return rule.nesterov ? term + momentum * velocity : velocity;
  }

  COVEY_PORTABLE float rmsprop(Index i, float g) const {
    const auto epsilon = static_cast<float>(rule.epsilon);
    const float square = first[i] += static_cast<float>(1 - rule.beta2) * (g * g - first[i]);
    const float scaled = g / (rule.is_keras() ? sqrtf(square + epsilon) : sqrtf(square) + epsilon);
    if (rule.momentum <= 0) return scaled;
    return second[i] = static_cast<float>(rule.momentum) * second[i] + inner_rate() * scaled;
  }

  COVEY_PORTABLE float adam(Index i, float g) const {
    const float mean = first[i] += static_cast<float>(1 - rule.beta1) * (g - first[i]);
    const float square = second[i] += static_cast<float>(1 - rule.beta2) * (g * g - second[i]);
    const auto correction = static_cast<float>(state->second_correction);
    const float epsilon =
        static_cast<float>(rule.epsilon) / (rule.is_keras() ? sqrtf(correction) : 1);
    return mean / static_cast<float>(state->first_correction) /
           (sqrtf(square / correction) + epsilon);
  }
};

inline Update work_for(const op::Update& o) {
  return {.rule = o.rule,
          .size = o.weights.size,
          .state = o.state.data<op::StepState>(),
          .squared_norm = o.squared_norm.data<double>(),
          .gradients = o.gradients.data<float>(),
          .weights = o.weights.data<float>(),
          .first = o.first.data<float>(),
          .second = o.second.data<float>()};
}

}  // namespace covey::cuda::device
