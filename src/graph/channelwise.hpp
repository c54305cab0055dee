#pragma once

#include "graph/emitter.hpp"

namespace covey {

/// Emits y = weight x + bias and its gradients, for parameters with a value for each channel. Those
/// are batch norm's kernels, with a mean of zero and a deviation of one.
class Channelwise {
 public:
  /// `parameter` is the weight or the bias.
  Channelwise(const Emitter& emitter, const Tensor& parameter);

  Tensor affine(const Tensor& x, const Tensor& weight, const Tensor& bias) const;
  Tensor scaled(const Tensor& x, const Tensor& weight) const;
  Tensor shifted(const Tensor& x, const Tensor& bias) const;

  /// Writes each channel's sum of dy x to `dweight`, and of dy to `dbias`. One that is absent is
  /// thrown away.
  void gradients(const Tensor& x, const Tensor& dy, const Tensor& dweight,
                 const Tensor& dbias) const;

 private:
  Tensor ones() const { return moments_.slice({moments_.size / 2, moments_.size}); }

  const Emitter& emitter_;
  Tensor moments_;
};

}  // namespace covey
