#pragma once

#include <cstdint>

namespace covey::op {

/// What changes from one step to the next. It lives in backend memory, so that a step can be
/// recorded once and replayed.
struct StepState {
  double rate = 0;
  double loss_scale = 1;         ///< 1 / the samples in the global batch
  double first_correction = 1;   ///< Adam's 1 - beta1^step
  double second_correction = 1;  ///< Adam's 1 - beta2^step
};

enum class Optimizer : std::uint8_t { sgd, adam, adamw };

struct UpdateRule {
  static constexpr double kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8;

  Optimizer optimizer = Optimizer::sgd;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double clip_norm = 0;  ///< 0 is off

  /// How many values the optimiser keeps for each weight.
  int slots() const { return optimizer != Optimizer::sgd ? 2 : momentum > 0 ? 1 : 0; }
};

}  // namespace covey::op
