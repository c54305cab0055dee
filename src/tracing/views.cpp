// Operations that only change how values are seen.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"

namespace covey::tracing {
namespace {

Value seen_as(const Value& x, const View& view) {
  Value y = in_place_of(x, x.layer, view);
  y.weight = x.weight;
  return y;
}

/// A reshape leaves as many elements between one sample and the next as there were.
BatchPlace batch_after_reshape(const Value& x, const Dims& dims) {
  const Index step = x.batch->inner * size_after(x.view.dims(), x.batch->axis);
  for (Index axis = 0; axis < std::ssize(dims); ++axis) {
    const Index after = size_after(dims, axis);
    if (step % after == 0 && after * dims[axis] % (step * x.tracer->batch()) == 0)
      return {axis, step / after};
  }
  refuse("it spreads the batch over several axes");
}

}  // namespace

Value reshape(const Value& x, Dims dims) {
  if (const auto free = std::ranges::find(dims, -1); free != dims.end()) {
    *free = 1;
    *free = size_of(x.dims()) / std::max<Index>(size_of(dims), 1);
  }
  if (dims == x.dims()) return x;
  const View whole = View(x.dims()).reshaped(dims);
  if (x.is_constant()) {
    Value y = x;
    y.view = whole;
    return y;
  }
  if (!x.has_samples || x.tracer->batch() == 1) return seen_as(x, x.view.reshaped(dims));
  const BatchPlace batch = batch_after_reshape(x, dims);
  dims[batch.axis] /= x.tracer->batch();
  Value y = seen_as(x, x.view.reshaped(dims));
  y.batch = batch;
  return y;
}

Value transpose(const Value& x, const Dims& order) {
  if (!std::ranges::is_permutation(order, all_axes(x.rank())))
    refuse("{} is no order of its axes", order);
  if (std::ranges::is_sorted(order)) return x;
  const Dims& dims = x.view.dims();
  if (x.is_constant())
    return size_of(dims) == 0 ? reshape(x, permuted(dims, order))
                              : viewed(x, x.view.transposed(order).value());
  const std::optional<View> view = x.view.transposed(order);
  Value y = view ? seen_as(x, *view)
                 : in_place_of(x, x.tracer->holding(x, {size_of(dims)}),
                               View(dims).transposed(order).value());
  if (y.batch && x.tracer->batch() > 1) y.batch->axis = inverse_of(order)[x.batch->axis];
  return y;
}

Value move_axis(const Value& x, Index from, Index to) {
  from = axis_within(from, x.rank());
  Dims order = without(all_axes(x.rank()), {from});
  order.insert(order.begin() + axis_within(to, x.rank()), from);
  return transpose(x, order);
}

Value broadcast(const Value& x, const Dims& dims) {
  Dims all = broadcast_dims(x.dims(), dims);
  if (size_of(all) == size_of(x.dims())) return reshape(x, all);
  if (x.is_constant()) return expanded(x, all);
  const Value source = with_rank(x, all.size());
  if (source.batch) all[source.batch->axis] /= x.tracer->batch();
  Dims order = order_of(source);
  if (source.batch && !has(order, source.batch->axis) && all[source.batch->axis] > 1)
    order = completed(order, all.size());
  const Placed placed = place(source, order);
  const int layer = x.tracer->add("broadcast", {placed.layer}, {{"shape", permuted(all, order)}});
  Value y = placed.result(x.has_samples ? x.tracer->build_size_in(layer) : layer, all);
  y.repeated = std::make_shared<Value>(source);
  return y;
}

Value shape_of(const Value& x) {
  std::vector<Number> sides;
  sides.reserve(x.rank());
  for (const Index side : x.dims())
    sides.push_back({.value = static_cast<double>(side),
                     .follows_batch = x.layer >= 0 && x.tracer->may_be_batch(x.layer, side)});
  if (x.batch && x.tracer->batch() > 1) {
    sides[x.batch->axis].follows_batch = true;
    if (x.view.dims()[x.batch->axis] == 1) sides[x.batch->axis].side = kBatchSide;
  }
  if (x.has_samples && x.tracer->follows_size(x.layer)) {
    const Dims order = order_of(x);
    const bool is_exact = permuted(x.view.dims(), order) == x.tracer->sides(x.layer);
    for (Index place = 0; place < std::ssize(order); ++place) {
      Number& side = sides[order[place]];
      side.follows_size = !is_exact || x.tracer->is_free(x.layer, place);
      side.side = static_cast<std::int16_t>(place);
      if (is_exact) side.layer = x.layer;
    }
  }
  return constant(x.tracer, {std::ssize(x.view.dims())}, std::move(sides));
}

}  // namespace covey::tracing
