#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/parts.hpp"
#include "runtime/device.hpp"
#include "runtime/sequence.hpp"

namespace covey {

inline const Activity kExchanging{"", Stage::exchange};
inline const Activity kUpdating{"", Stage::update};

/// Where the trained weights, their gradients and the optimiser's state live, and how the gradients
/// of all ranks are summed. Its `plan` calls append their part of a step, in this order.
class Exchange {
 public:
  /// What one rank updates.
  struct Share {
    std::vector<Range> ranges;
    Tensors more_gradients;  ///< to be added to its own, unless those are the sums already
  };

  struct Needs {
    Index size = 0;  ///< of the weights
    int slots = 0;
    /// That of the sums, if it matters. There are no buckets then.
    std::optional<Parts> order;
  };

  virtual ~Exchange() = default;

  virtual Tensor weights() const = 0;
  /// Where this rank's backward pass writes.
  virtual Tensor gradients() const = 0;
  /// One of the optimiser's values for each weight, the same on any layout of ranks. Absent if it
  /// keeps fewer.
  virtual Tensor slot(int index) const = 0;
  /// Sets the weights or a slot. Collective, with the same values on all ranks.
  virtual void assign(const Tensor& tensor, std::span<const float> values) = 0;

  /// This rank's gradients in `bucket` are final.
  virtual void plan_bucket(Range bucket, Sequence& sequence) = 0;
  /// Backward is done. With `stored`, the sums must end up in this rank's gradients.
  virtual Share plan_sums(bool stored, Sequence& sequence) = 0;
  /// Gives one f64 the squared length of the whole stored sum, if clipping wants it.
  virtual void plan_norm(const Tensor& result, Sequence& sequence) = 0;
  /// Turns f64 sums over this rank's share into sums over all the weights, the same on all ranks.
  virtual void plan_totals(const Tensor& sums, Sequence& sequence) = 0;
  /// This rank has updated its share.
  virtual void plan_end(Sequence& sequence) = 0;

  /// Called between kernels.
  virtual void progress() = 0;
};

/// Every rank keeps everything, sums each bucket with the others, and makes the same update.
std::unique_ptr<Exchange> make_allreduce_exchange(const Device& device,
                                                  const Exchange::Needs& needs);

/// The ranks of a node keep one copy of the weights and the optimiser's state in shared memory, and
/// each sums and updates its own slice of it. Between nodes only those slices travel. The backend
/// must be on the host. It keeps an order only on one node, and not in norms. Collective.
std::unique_ptr<Exchange> make_shared_exchange(const Device& device, const Exchange::Needs& needs);

}  // namespace covey
