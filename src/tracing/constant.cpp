#include "tracing/constant.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"

namespace covey::tracing {
namespace {

/// The numbers of `memory` that these loops visit.
Value gathered(const Value& memory, const Dims& dims, const std::vector<View::Run>& runs) {
  std::vector<Number> numbers = blank_numbers(dims);
  for (Index i = 0; Number& number : numbers) {
    Index place = 0, rest = i++;
    for (auto run = runs.rbegin(); run != runs.rend(); rest /= run++->size)
      place += rest % run->size * run->stride;
    number = (*memory.numbers)[place];
  }
  return constant(memory.tracer, dims, std::move(numbers));
}

void inherit(Number& number, const Number& source) {
  number.follows_size |= source.follows_size;
  number.follows_batch |= source.follows_batch;
  number.fills_shape |= source.fills_shape;
}

}  // namespace

Value::Value(double number)
    : view(Dims{}), numbers(std::make_shared<std::vector<Number>>(1, Number{number})) {}

std::vector<Number> blank_numbers(const Dims& dims) {
  constexpr Index kMostValues = Index{1} << 23;
  if (size_of(dims) > kMostValues) refuse("it computes with a constant as large as {}", dims);
  return std::vector<Number>(size_of(dims));
}

Value constant(Tracer* tracer, const Dims& dims, std::vector<Number> numbers) {
  Value x(tracer, View(dims));
  x.numbers = std::make_shared<std::vector<Number>>(std::move(numbers));
  return x;
}

Value as_constant(const Value& x) {
  if (!x.is_weight()) return x;
  return viewed(constant_of(x.tracer, x.view.dims(), x.weight->array.values), x.view);
}

std::optional<Number> uniform_number(const Value& x) {
  if (!x.is_constant() || x.numbers->empty()) return std::nullopt;
  Number first = x.numbers->front();
  for (const Number& number : std::span(*x.numbers).subspan(1)) {
    if (number.value != first.value) return std::nullopt;
    inherit(first, number);
  }
  return first;
}

bool is_all(const Value& x, double number) {
  const std::optional<Number> own = uniform_number(x);
  return own && own->value == number && !own->follows_size && !own->follows_batch;
}

Index whole_number(double value) {
  constexpr double kFar = 0x1p60;  // stands for the end of any axis, and survives a sum
  return std::isnan(value) ? 0 : static_cast<Index>(std::clamp(value, -kFar, kFar));
}

Value viewed(const Value& memory, const View& view) {
  return gathered(memory, view.dims(), view.runs());
}

Value expanded(const Value& x, const Dims& dims) {
  const Dims& own = x.view.dims();
  const Dims all = broadcast_dims(own, dims);
  if (all == own) return x;
  std::vector<View::Run> runs;
  for (Index axis = std::ssize(own) - std::ssize(all); const Index side : all) {
    runs.push_back({side, axis >= 0 && own[axis] > 1 ? size_after(own, axis) : 0});
    ++axis;
  }
  return gathered(x, all, runs);
}

Value selected(const Value& x, Index axis, const Dims& places) {
  Dims dims = x.view.dims();
  const Index side = std::exchange(dims[axis], std::ssize(places)), run = size_after(dims, axis);
  std::vector<Number> numbers = blank_numbers(dims);
  for (Index i = 0; i * run < std::ssize(numbers); ++i) {
    const Index source = i / dims[axis] * side + places[i % dims[axis]];
    std::copy_n(&(*x.numbers)[source * run], run, &numbers[i * run]);
  }
  return constant(x.tracer, dims, std::move(numbers));
}

Value joined(const Values& parts, Index axis, const Dims& dims) {
  std::vector<Number> numbers = blank_numbers(dims);
  auto next = numbers.begin();
  for (Index row = 0; next != numbers.end(); ++row) {
    for (const Value& part : parts) {
      const Index run = part.view.dims()[axis] * size_after(dims, axis);
      next = std::copy_n(part.numbers->begin() + row * run, run, next);
    }
  }
  return constant(parts.front().tracer, dims, std::move(numbers));
}

Value combined(const Values& operands, const Formula& formula) {
  Dims dims;
  Tracer* tracer = nullptr;
  for (const Value& operand : operands) {
    dims = broadcast_dims(dims, operand.view.dims());
    if (tracer == nullptr) tracer = operand.tracer;
  }
  std::vector<Number> numbers = blank_numbers(dims);
  Values all;
  for (const Value& operand : operands) all.push_back(expanded(operand, dims));
  std::vector<double> arguments(all.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    for (std::size_t k = 0; k < all.size(); ++k) {
      arguments[k] = (*all[k].numbers)[i].value;
      inherit(numbers[i], (*all[k].numbers)[i]);
    }
    numbers[i].value = formula(arguments);
  }
  return constant(tracer, dims, std::move(numbers));
}

}  // namespace covey::tracing
