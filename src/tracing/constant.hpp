/// Constants, and array arithmetic on them.
#pragma once

#include <functional>

#include "tracing/value.hpp"

namespace covey::tracing {

/// Refuses more values than a model has any need to compute with.
std::vector<Number> blank_numbers(const Dims& dims);
Value constant(Tracer* tracer, const Dims& dims, std::vector<Number> numbers);
template <class Plain>
Value constant_of(Tracer* tracer, const Dims& dims, const std::vector<Plain>& values) {
  std::vector<Number> numbers = blank_numbers(dims);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i].value = static_cast<double>(values[i]);
  return constant(tracer, dims, std::move(numbers));
}
/// A weight's present values. Anything else is returned as it is.
Value as_constant(const Value& x);
/// The number that a constant has everywhere, if it does.
std::optional<Number> uniform_number(const Value& x);
bool is_all(const Value& x, double number);
/// Clamped to what an Index holds.
Index whole_number(double value);

/// The numbers of `memory` that a view of it shows.
Value viewed(const Value& memory, const View& view);
Value expanded(const Value& x, const Dims& dims);
/// The given places along one axis, all of which it must have.
Value selected(const Value& x, Index axis, const Dims& places);
Value joined(const Values& parts, Index axis, const Dims& dims);
using Formula = std::function<double(std::span<const double>)>;
/// The formula of the elements of the operands, which are broadcast.
Value combined(const Values& operands, const Formula& formula);

}  // namespace covey::tracing
