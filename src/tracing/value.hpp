#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/model_builder.hpp"
#include "tracing/view.hpp"

namespace covey::tracing {

class Tracer;

/// An element of a constant. Those that were worked out from a shape remember it, since they would
/// be others for other data.
struct Number {
  double value = 0;
  bool follows_size = false, follows_batch = false;
  bool fills_shape = false;  ///< how often it occurs follows either
  /// If it is just a side of a layer: which layer, and which of its axes.
  std::int16_t side = 0;
  int layer = -1;
};

/// Where the batch lies in a value. Its axis may be merged from (others, batch, `inner`).
struct BatchPlace {
  Index axis = 0, inner = 1;
  bool operator==(const BatchPlace&) const = default;
};

/// An array, with the shape that its framework gives it. It is a constant, a view of a weight, or a
/// view of what a layer computes: either for each sample, or once for all of them.
struct Value {
  /// A plain number, so that `2 * x + 1` is a formula.
  Value(double number = 0);
  Value(Tracer* owner, View seen) : tracer(owner), view(std::move(seen)) {}

  Tracer* tracer = nullptr;
  /// Of one sample, if it has any: the side of the batch's axis is divided by the batch.
  View view;
  std::shared_ptr<const std::vector<Number>> numbers;  ///< of a constant, in C order
  std::shared_ptr<const ImportedParameter> weight;
  int layer = -1;
  bool has_samples = false;
  /// A batch of one looks like any other side of 1, so it has a place only as the first axis.
  std::optional<BatchPlace> batch;
  std::shared_ptr<const Value> repeated;  ///< what it is a broadcast of, if it is one

  bool is_constant() const { return numbers != nullptr; }
  bool is_weight() const { return weight != nullptr; }
  bool is_batch(Index axis) const { return batch && batch->axis == axis; }
  std::size_t rank() const { return view.rank(); }
  /// With the batch.
  Dims dims() const;
  Index side(Index axis) const { return dims()[axis_within(axis, rank())]; }
};

using Values = std::vector<Value>;

}  // namespace covey::tracing
