#pragma once

#include <array>
#include <cstdint>

#include "base/portable.hpp"

namespace covey::op {

/// What a loss needs to know of a step. It lives in backend memory, so that a step can be recorded
/// once and replayed.
struct StepState {
  double loss_scale = 1;  ///< 1 / the weight of all targets in the global batch
  double dice_scale = 1;  ///< 1 / the samples in the global batch
};

/// Likewise for the update of some weights.
struct Pace {
  double rate = 0;
  double momentum = 0;           ///< or Adam's beta1
  double first_correction = 1;   ///< Adam's 1 - beta1^step
  double second_correction = 1;  ///< Adam's 1 - beta2^step
  double gradient_share = 1;     ///< in SGD's momentum, or in NAdam's direction
  double mean_share = 1;         ///< in NAdam's direction
  double average_share = 1;      ///< of the new weights in their moving average
  bool takes_average = false;    ///< whether that average then replaces them
};

enum class Optimizer : std::uint8_t { sgd, adam, adamw, rmsprop, lamb, nadam, adagrad, adadelta };

/// Keras's differ from PyTorch's in four ways. A momentum gathers steps, so the rate is inside it.
/// Adam's epsilon is added before the bias correction, and RMSprop's and Adagrad's under the root.
/// Weight decay always shrinks the weights, as AdamW's does.
enum class Formulas : std::uint8_t { pytorch, keras };

/// What is no longer than `clip_norm` after clipping: the whole gradient, each tensor's, or each of
/// its values.
enum class ClipScope : std::uint8_t { all, tensor, value };

/// What may be kept for each weight from step to step.
enum class Slot : std::uint8_t {
  momentum,  ///< or Adam's mean gradient
  square,    ///< the mean of the squared gradients, or Adagrad's sum of them
  extra,     ///< AMSGrad's largest square, RMSprop's mean gradient, Adadelta's mean squared step
  average    ///< of the weight itself
};
inline constexpr std::array kSlots{Slot::momentum, Slot::square, Slot::extra, Slot::average};

struct UpdateRule {
  Optimizer optimizer = Optimizer::sgd;
  double momentum = 0;  ///< or Adam's beta1; kernels take its value from the Pace
  bool nesterov = false;
  double weight_decay = 0;
  double clip_norm = 0;  ///< 0 is off
  double beta2 = 0.999;  ///< also RMSprop's alpha and Adadelta's rho
  double epsilon = 1e-8;
  Formulas formulas = Formulas::pytorch;
  ClipScope clip_scope = ClipScope::all;
  bool amsgrad = false;
  bool centered = false;  ///< RMSprop divides by the gradients' deviation
  bool maximizes = false;
  bool decouples = false;  ///< its weight decay, as AdamW does

  COVEY_PORTABLE bool is_keras() const { return formulas == Formulas::keras; }
  COVEY_PORTABLE bool clips_values() const {
    return clip_norm > 0 && clip_scope == ClipScope::value;
  }
  COVEY_PORTABLE bool clips_norms() const { return clip_norm > 0 && !clips_values(); }
  COVEY_PORTABLE bool shrinks_weights() const {
    return decouples || optimizer == Optimizer::adamw || is_keras();
  }
  COVEY_PORTABLE bool takes_momentum() const {
    return optimizer == Optimizer::sgd || optimizer == Optimizer::rmsprop;
  }
  COVEY_PORTABLE bool has_rate_in_momentum() const {
    return is_keras() && momentum > 0 && takes_momentum();
  }

  /// Whether it is Adam or one of its kin, which have two betas.
  bool has_mean() const {
    return !takes_momentum() && optimizer != Optimizer::adagrad && optimizer != Optimizer::adadelta;
  }
  bool keeps(Slot slot) const {
    if (slot == Slot::momentum) return takes_momentum() ? momentum > 0 : has_mean();
    if (slot == Slot::square) return optimizer != Optimizer::sgd;
    return slot == Slot::extra && (amsgrad || centered || optimizer == Optimizer::adadelta);
  }
};

}  // namespace covey::op
