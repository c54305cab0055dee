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

/// Where the trained weights and their gradients live, how the gradients of all ranks are summed,
/// and which weights each rank updates. Its `plan` calls append their part of a step, in this
/// order.
class Exchange {
 public:
  /// What one rank updates. It is the same in every step, and has at most one range in a bucket.
  struct Share {
    std::vector<Range> ranges;
    Tensors more_gradients;  ///< to be added to its own, unless those are the sums already
  };

  struct Needs {
    Index size = 0;  ///< of the weights
    /// That of the sums, if it matters. There are no buckets then.
    std::optional<Parts> order;
  };

  virtual ~Exchange() = default;

  virtual ExchangeKind kind() const = 0;
  /// Whether each weight is updated by just one rank, rather than by all.
  virtual bool is_sharded() const { return true; }

  virtual Tensor weights() const = 0;
  /// Where this rank's backward pass writes.
  virtual Tensor gradients() const = 0;
  /// Collective, with the same values on all ranks.
  virtual void assign_weights(std::span<const float> values) = 0;

  /// This rank's gradients in `bucket` are final.
  virtual void plan_bucket(Range bucket, Sequence& sequence) = 0;
  /// Backward is done. With `stored`, the sums must end up in this rank's gradients.
  virtual Share plan_sums(bool stored, Sequence& sequence) = 0;
  /// This rank has updated its share.
  virtual void plan_end(Sequence& sequence) = 0;

  /// Called between kernels.
  virtual void progress() = 0;
};

/// Every rank keeps its own weights. If it is `sharded`, each bucket's sums are scattered, each
/// rank updates its piece, and the weights are gathered. Otherwise all ranks get all the sums, and
/// make the same update. Only that keeps an order.
std::unique_ptr<Exchange> make_private_exchange(const Device& device, const Exchange::Needs& needs,
                                                bool sharded);

/// The ranks of a node keep one copy of the weights in shared memory, and each sums its own slice
/// of the node's gradients. Between nodes, those slices are sharded in turn. The backend must be on
/// the host, and an order is kept only on one node. Null if /dev/shm lacks the room. Collective.
std::unique_ptr<Exchange> make_shared_exchange(const Device& device, const Exchange::Needs& needs);

}  // namespace covey
