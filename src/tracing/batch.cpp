#include "tracing/batch.hpp"

#include <algorithm>

#include "tracing/operations.hpp"

namespace covey::tracing {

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

Value shared_out(const Value& x, Index axis) {
  return move_axis(gather(move_axis(x, axis, 0), places_in_batch(*x.tracer), 0), 0, axis);
}

}  // namespace covey::tracing
