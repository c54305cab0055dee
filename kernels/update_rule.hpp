#pragma once

#include <cstdint>

#include "base/portable.hpp"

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

/// Keras's differ from PyTorch's in four ways. A momentum gathers steps, so the rate is inside it.
/// Adam's epsilon is added before the bias correction, and RMSprop's under the root. Weight decay
/// always shrinks the weights, as AdamW's does.
enum class Formulas : std::uint8_t { pytorch, keras };

/// What is no longer than `clip_norm` after clipping: the whole gradient, each tensor's, or each of
/// its values.
enum class ClipScope : std::uint8_t { all, tensor, value };

struct UpdateRule {
  Optimizer optimizer = Optimizer::sgd;
  double momentum = 0;  ///< of SGD and RMSprop
  bool nesterov = false;
  double weight_decay = 0;
  double clip_norm = 0;  ///< 0 is off
  double beta1 = 0.9;
  double beta2 = 0.999;  ///< also RMSprop's alpha
  double epsilon = 1e-8;
  Formulas formulas = Formulas::pytorch;
  ClipScope clip_scope = ClipScope::all;

  COVEY_PORTABLE bool is_keras() const { return formulas == Formulas::keras; }
  COVEY_PORTABLE bool clips_values() const {
    return clip_norm > 0 && clip_scope == ClipScope::value;
  }
  COVEY_PORTABLE bool clips_norms() const { return clip_norm > 0 && !clips_values(); }
  COVEY_PORTABLE bool shrinks_weights() const {
    return optimizer == Optimizer::adamw || is_keras();
  }
  COVEY_PORTABLE bool has_rate_in_momentum() const {
    return is_keras() && momentum > 0 &&
           (optimizer == Optimizer::sgd || optimizer == Optimizer::rmsprop);
  }

  /// How many values the optimiser keeps for each weight. SGD's is the momentum, RMSprop's are the
  /// mean square and the momentum, and the others' are the mean and the mean square.
  int slots() const {
    const int momenta = momentum > 0 ? 1 : 0;
    if (optimizer == Optimizer::sgd) return momenta;
    return optimizer == Optimizer::rmsprop ? 1 + momenta : 2;
  }
};

}  // namespace covey::op
