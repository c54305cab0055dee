/// How operations get their operands. Covey keeps channels last, whatever the framework does, so
/// values are moved only where a layer needs them in another order than the one before left them.
///
/// An `order` lists a value's axes as they lie in memory. It leaves out an axis that holds nothing
/// but the batch.
#pragma once

#include "tracing/operations.hpp"

namespace covey::tracing {

/// A value in a layer that holds its axes in some order.
struct Placed {
  Value x;
  Dims order;
  int layer = 0;

  Dims sides() const { return x.tracer->sides(layer); }
  /// What another layer, which keeps that order, has made of it. The dims are of one sample.
  Value result(int next, const Dims& dims) const;
  Value result(int next) const { return result(next, x.view.dims()); }
  Value result(int next, Index axis, Index side) const;
  /// The same, where the sides of both layers are just the axes in that order.
  Value resized(int next) const;
};

/// The operands' tracer.
Tracer& tracer_of(const Values& operands);
/// Other values in x's place, with its batch.
Value in_place_of(const Value& x, int layer, const View& view);
/// x's axes, less one that holds only the batch.
Dims own_axes(const Value& x);
/// The order of x's axes in memory, as far as they have one.
Dims order_of(const Value& x);
/// With the sides of 1 that it leaves out in front.
Dims completed(const Dims& order, std::size_t rank);
/// x in this order, as a layer of the `wanted` shape.
Placed place(const Value& x, const Dims& order, const Dims& wanted);
/// As a layer whose sides are those axes.
Placed place(const Value& x, const Dims& order);
/// As a layer whose channels are these axes together, and whose pixels are arranged anyhow.
Placed as_rows(const Value& x, const Dims& channels);

/// Places x, if it can without a move, so that each of the layer's axes lies within axes of one
/// label. Also returns the labels of the layer's axes, with 0 for a side of 1 that is none of x's.
std::pair<Placed, Dims> labelled(const Value& x, const Dims& labels);
/// Places x so that this axis is one of the layer's, and returns that too.
std::pair<Placed, Index> along(const Value& x, Index axis);

/// With sides of 1 in front.
Value with_rank(const Value& x, std::size_t rank);
/// Whether both have samples, but along different axes.
bool are_paired(const Value& x, const Value& y);
/// The first operand that has samples, or else the first.
const Value& leader_of(const Values& operands);
/// An operand beside `leader`. Unless it has the same samples, it loses its repetitions along
/// those.
Value beside(const Value& leader, const Value& operand);
/// Refuses an operation along the batch.
void require_within_sample(const Value& x, Index axis);

}  // namespace covey::tracing
