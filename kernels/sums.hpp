#pragma once

#include "kernels/backend.hpp"

namespace covey {

/// Makes kernels that replace tensors by their sums over a group's ranks, in the backend's order.
/// All ranks must run such kernels in the same order.
class Sums {
 public:
  /// A tensor on its way to or from another rank.
  struct Parcel {
    int rank = 0;
    Tensor values;
  };
  using Parcels = std::vector<Parcel>;

  virtual ~Sums() = default;

  /// The kernels after this one see the sum.
  virtual Kernel sum(const Tensor& values) = 0;
  /// Begins a sum that goes on beside later kernels. They must leave `values` alone.
  virtual Kernel start(const Tensor& values) = 0;
  /// The kernels after this one see all the sums that were started.
  virtual Kernel finish() = 0;
  /// Sends and receives all at once, for sums whose order cannot be left to a library.
  virtual Kernel trade(const Parcels& sent, const Parcels& received) = 0;
  /// Called between kernels, for sums that advance only while the host attends to them.
  virtual void progress() = 0;
};

}  // namespace covey
