#pragma once

#include <cstdint>

namespace covey::op {

/// What changes from one step to the next. It lives in backend memory, so that a step can be
/// recorded once and replayed.
struct StepState {
  double rate = 0;
  double loss_scale = 1;         ///< 1 / the weight of all targets in the global batch
  double first_correction = 1;   ///< Adam's 1 - beta1^step
  double second_correction = 1;  ///< Adam's 1 - beta2^step
  double dice_scale = 1;         ///< 1 / the samples in the global batch
};

enum class Optimizer : std::uint8_t { sgd, adam, adamw, rmsprop, lamb };

struct UpdateRule {
  Optimizer optimizer = Optimizer::sgd;
  double momentum = 0;  ///< of SGD and RMSprop
  bool nesterov = false;
  double weight_decay = 0;
  double clip_norm = 0;  ///< 0 is off
  double beta1 = 0.9;
  double beta2 = 0.999;  ///< also RMSprop's alpha
  double epsilon = 1e-8;

  /// How many values the optimiser keeps for each weight. SGD's is the momentum, RMSprop's are the
  /// mean square and the momentum, and the others' are the mean and the mean square.
  int slots() const {
    const int momenta = momentum > 0 ? 1 : 0;
    if (optimizer == Optimizer::sgd) return momenta;
    return optimizer == Optimizer::rmsprop ? 1 + momenta : 2;
  }
};

}  // namespace covey::op
