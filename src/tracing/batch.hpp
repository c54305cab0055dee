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
/// Gives each sample that part, which undoes `with_whole_batch`.
Value shared_out(const Value& x, Index axis);

}  // namespace covey::tracing
