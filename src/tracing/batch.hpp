#pragma once

#include "tracing/tracer.hpp"

/// What losses that pair samples ask of the batch, whose size the layers leave open.
namespace covey::tracing {

/// The `side` of a Number that is just the size of the batch.
constexpr std::int16_t kBatchSide = -1;

/// Whether x is a constant that has nothing but that number.
bool is_batch_size(const Value& x);
/// Each sample's place in the batch, as a vector.
Value places_in_batch(Tracer& tracer);
/// Whether a value that is one for all samples has a part for each of them along this axis.
bool has_whole_batch(const Value& x, Index axis);
/// x as one value for all samples, which has the whole batch along its axis.
Value with_whole_batch(const Value& x);
/// Gives each sample its part of such a value, which undoes that.
Value shared_out(const Value& x, BatchPlace place);

// For a literal tracer, which knows the sides that follow the batch.

Value size_of_batch(Tracer& tracer);
/// x, which is shared out if it has the whole batch along some axis.
Value with_samples(const Value& x);
/// A `broadcast`, which may repeat x for each sample.
Value broadcast_with_batch(const Value& x, const Dims& dims);

}  // namespace covey::tracing
