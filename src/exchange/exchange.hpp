#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/parameters.hpp"
#include "runtime/device.hpp"
#include "runtime/sequence.hpp"

namespace covey {

/// Owns the trained weights, their gradients and the optimiser's state, and turns the gradients of
/// all ranks into one update.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual Tensor weights() const = 0;
  /// Where this rank's backward pass writes.
  virtual Tensor gradients() const = 0;

  /// Appends what happens when this rank's gradients in `bucket` are final.
  virtual void plan_bucket(Range bucket, Sequence& sequence) = 0;
  /// Appends what follows backward: the rest of the sums, clipping and the update.
  virtual void plan_update(const Tensor& step_state, Sequence& sequence) = 0;
  /// Called between kernels.
  virtual void progress() = 0;

  /// One of the optimiser's values for each weight, the same on any layout of ranks.
  virtual Tensor slot(int index) const = 0;
  /// Sets the weights or a slot. Collective, with the same values on all ranks.
  virtual void assign(const Tensor& tensor, std::span<const float> values) = 0;
};

/// Collective.
std::unique_ptr<Exchange> make_exchange(const Device& device, const ParameterLayout& layout,
                                        const op::UpdateRule& rule);

/// The operations that apply `whole` to the weights in `part`, with decay only on those in
/// `decayed`.
std::vector<op::Update> updates_of(const op::Update& whole, Range part, Range decayed);

}  // namespace covey
