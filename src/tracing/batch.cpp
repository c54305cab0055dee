#include "tracing/batch.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tracing/layout.hpp"
#include "tracing/operations.hpp"

namespace covey::tracing {
namespace {

/// x with an axis for nothing but the batch, and that axis.
std::pair<Value, Index> with_batch_apart(const Value& x, BatchPlace place) {
  const Index batch = x.tracer->batch(), outer = x.side(place.axis) / batch / place.inner;
  Dims dims = x.dims();
  dims[place.axis] = batch;
  if (place.inner > 1) dims.insert(dims.begin() + place.axis + 1, place.inner);
  if (outer > 1) dims.insert(dims.begin() + place.axis, outer);
  return {reshape(x, dims), place.axis + (outer > 1 ? 1 : 0)};
}

}  // namespace

bool is_batch_size(const Value& x) {
  return x.is_constant() && !x.numbers->empty() &&
         std::ranges::count(*x.numbers, kBatchSide, &Number::side) == std::ssize(*x.numbers);
}

Value places_in_batch(Tracer& tracer) {
  return tracer.value_of(tracer.add("batch_index", {tracer.any_samples()}));
}

bool has_whole_batch(const Value& x, Index axis) {
  return !x.has_samples && x.rank() > 0 && x.layer >= 0 &&
         x.tracer->may_be_batch(x.layer, x.side(axis));
}

Value with_whole_batch(const Value& x) {
  Tracer& tracer = *x.tracer;
  const bool is_plain = tracer.batch() == Graph::kUsualBatch && x.view.dims()[x.batch->axis] == 1;
  if (!is_plain && !tracer.is_literal())
    refuse("it pairs the samples of a batch, which needs an axis of their own that is free or 2");
  const Value apart = with_batch_apart(x, *x.batch).first;
  const Placed placed = place(apart, order_of(apart));
  Value y(&tracer, View(apart.dims(), completed(placed.order, apart.rank())));
  y.layer = tracer.add("batch_gather", {placed.layer});
  return reshape(y, x.dims());
}

Value shared_out(const Value& x, BatchPlace place) {
  const auto [apart, axis] = with_batch_apart(x, place);
  const Value own = gather(move_axis(apart, axis, 0), places_in_batch(*x.tracer), 0);
  return reshape(move_axis(own, 0, axis), x.dims());
}

Value size_of_batch(Tracer& tracer) {
  return tracer.value_of(tracer.add("batch_sum", {tracer.holding(1, {})}));
}

Value with_samples(const Value& x) {
  for (const Index axis : all_axes(x.rank())) {
    if (has_whole_batch(x, axis)) return shared_out(x, {axis});
  }
  return x;
}

Value broadcast_with_batch(const Value& x, const Dims& dims) {
  Tracer& tracer = *x.tracer;
  const auto side =
      std::ranges::find_if(dims, [&](Index one) { return one % tracer.batch() == 0; });
  if (x.has_samples || side == dims.end() || size_of(dims) == 0) return broadcast(x, dims);
  const Index axis = side - dims.begin();
  Dims own = with_rank(x, dims.size()).dims();
  own[axis] = *side / tracer.batch();
  const int one = tracer.holding(broadcast(x, own), own);
  const Value each = tracer.value_of(tracer.add("broadcast", {one}, {{"each_sample", true}}));
  own[axis] = *side;
  return broadcast(reshape(move_axis(each, 0, axis + 1), own), dims);
}

}  // namespace covey::tracing
