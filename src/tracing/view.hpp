#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/shape.hpp"

namespace covey::tracing {

using Dims = std::vector<Index>;

inline Dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }
/// The count of elements. Refuses dims that no model has, so that no later product can overflow.
Index size_of(std::span<const Index> dims);
/// 0, 1, 2, ...
Dims all_axes(std::size_t rank);
/// `items[order[0]]`, `items[order[1]]`, ...
Dims permuted(const Dims& items, const Dims& order);
Dims inverse_of(const Dims& order);
/// The count of elements in the axes after this one.
Index size_after(const Dims& dims, Index axis);
/// An axis that may count from the end, as a number below `rank`.
Index axis_within(Index axis, std::size_t rank);
/// Those, each once and ascending.
Dims axes_within(const Dims& axes, std::size_t rank);
bool has(const Dims& axes, Index axis);
Dims without(Dims axes, const Dims& others);
/// What NumPy makes of two shapes. Refuses those that do not go together.
Dims broadcast_dims(Dims one, Dims other);

/// An array, seen through the reshapes and transposes that were applied to it. They are only noted
/// here, so those that undo each other never move a value.
class View {
 public:
  /// Places in memory, evenly spaced.
  struct Run {
    Index size = 1, stride = 1;

    bool operator==(const Run&) const = default;
  };

  /// `memory.reshape(split).transpose(axes)` has the view's values in their order.
  struct Move {
    Dims split, axes;

    auto operator<=>(const Move&) const = default;
  };

  /// Of an array that lies in memory as it is.
  explicit View(Dims dims);
  /// Of one that lies there with its axes in this order.
  View(const Dims& dims, const Dims& order);

  const Dims& dims() const { return dims_; }
  std::size_t rank() const { return dims_.size(); }
  /// The loops that visit its values in their order, the outermost first, and as few as can be.
  const std::vector<Run>& runs() const { return runs_; }
  bool is_in_order() const { return runs_.size() <= 1; }
  Move move() const;
  /// The least step in memory along each axis, and 0 for a side of 1. See `transposed` for nothing.
  std::optional<Dims> strides() const;

  /// The same count of elements is needed.
  View reshaped(Dims dims) const;
  /// Nothing if an earlier reshape has cut across the runs.
  std::optional<View> transposed(const Dims& order) const;

 private:
  std::optional<std::vector<std::vector<Run>>> runs_by_axis() const;
  void append(Run run);

  Dims dims_;
  std::vector<Run> runs_;
};

}  // namespace covey::tracing
