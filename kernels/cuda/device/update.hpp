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
    float g = gradients[i] * clipping();
    if (rule.optimizer == op::Optimizer::lamb) {
      gradients[i] = adam(i, g) + decay * w;
      return;
    }
    if (rule.optimizer == op::Optimizer::adamw) {
      w -= rate * decay * w;
    } else {
      g += decay * w;
    }
    weights[i] = w - rate * direction(i, g);
  }

  COVEY_PORTABLE float direction(Index i, float g) const {
    if (rule.optimizer == op::Optimizer::sgd) return sgd(i, g);
    return rule.optimizer == op::Optimizer::rmsprop ? rmsprop(i, g) : adam(i, g);
  }

  COVEY_PORTABLE float clipping() const {
    if (rule.clip_norm <= 0) return 1;
    const auto norm = static_cast<float>(sqrt(*squared_norm));
    return fminf(1, static_cast<float>(rule.clip_norm) / (norm + 1e-6F));
  }

  COVEY_PORTABLE float sgd(Index i, float g) const {
    if (rule.momentum <= 0) return g;
    const auto momentum = static_cast<float>(rule.momentum);
    const float velocity = first[i] = momentum * first[i] + g;
    return rule.nesterov ? g + momentum * velocity : velocity;
  }

  COVEY_PORTABLE float rmsprop(Index i, float g) const {
    const float square = first[i] += static_cast<float>(1 - rule.beta2) * (g * g - first[i]);
    const float scaled = g / (sqrtf(square) + static_cast<float>(rule.epsilon));
    if (rule.momentum <= 0) return scaled;
    return second[i] = static_cast<float>(rule.momentum) * second[i] + scaled;
  }

  COVEY_PORTABLE float adam(Index i, float g) const {
    const float mean = first[i] += static_cast<float>(1 - rule.beta1) * (g - first[i]);
    const float square = second[i] += static_cast<float>(1 - rule.beta2) * (g * g - second[i]);
    const float deviation = sqrtf(square / static_cast<float>(state->second_correction));
    return mean / static_cast<float>(state->first_correction) /
           (deviation + static_cast<float>(rule.epsilon));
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
