// Operations on each element by itself.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "graph/activation_kinds.hpp"
#include "tracing/batch.hpp"
#include "tracing/chance.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"
#include "tracing/patterns.hpp"

namespace covey::tracing {
namespace {

using Numbers = std::span<const double>;

int add_step(Tracer& tracer, const std::string& type, const std::vector<int>& inputs,
             Attributes attributes = {}) {
  const int layer = tracer.add(type, inputs, std::move(attributes));
  const std::optional<ImportedLayer> known = as_one_layer(tracer, layer);
  return known ? tracer.add(*known) : layer;
}

/// A layer with one input, which it takes as it lies.
Value mapped(const Value& x, const std::string& type, Attributes attributes) {
  if (x.layer >= 0)
    return in_place_of(x, add_step(*x.tracer, type, {x.layer}, std::move(attributes)), x.view);
  const Placed placed = place(x, order_of(x));
  return mapped(placed.result(placed.layer), type, std::move(attributes));
}

Dims common_dims(const Values& operands) {
  Dims dims;
  for (const Value& operand : operands) dims = broadcast_dims(dims, operand.dims());
  return dims;
}

/// Of one rank, and without repetitions that the layer's own broadcasting makes needless.
Values trimmed(Values operands) {
  const Dims dims = common_dims(operands);
  Tracer& tracer = tracer_of(operands);
  for (Value& operand : operands) {
    const Value given = operand;
    if (const auto number = uniform_number(given)) operand = constant(&tracer, {}, {*number});
    if (given.repeated) operand = *given.repeated;
    if (common_dims(operands) != dims && given.rank() > 0) operand = given;
    operand = with_rank(operand, dims.size());
  }
  const Value leader = leader_of(operands);
  for (Value& operand : operands) operand = beside(leader, operand);
  return operands;
}

/// Whether an operand needs no arranging, however x lies.
bool lies_like(const Value& x, const Value& operand) {
  if (operand.is_constant()) return operand.numbers->size() == 1;
  return operand.layer >= 0 && operand.view.dims() == x.view.dims() &&
         operand.view.runs() == x.view.runs() &&
         x.tracer->sides(operand.layer) == x.tracer->sides(x.layer);
}

/// Where x has all the sides of the result, it stays as it lies, and the others follow it.
Value following(const Value& x, const std::string& type, const Values& operands) {
  Tracer& tracer = *x.tracer;
  std::vector<int> inputs;
  inputs.reserve(operands.size());
  if (x.layer >= 0 &&
      std::ranges::all_of(operands, [&](const Value& each) { return lies_like(x, each); })) {
    const Dims ones(tracer.sides(x.layer).size(), 1);
    for (const Value& each : operands)
      inputs.push_back(each.is_constant() ? tracer.holding(each, ones) : each.layer);
    return in_place_of(x, add_step(tracer, type, inputs), x.view);
  }
  Dims varying(x.rank());  // for each axis, a bit for each operand
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (std::size_t axis = 0; axis < x.rank(); ++axis)
      varying[axis] |= operands[i].view.dims()[axis] > 1 ? Index{1} << i : 0;
  }
  const auto [placed, labels] = labelled(x, varying);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Dims sides = placed.sides();
    for (std::size_t axis = 0; axis < sides.size(); ++axis) {
      if ((labels[axis] >> i & 1) == 0) sides[axis] = 1;
    }
    inputs.push_back(place(operands[i], placed.order, sides).layer);
  }
  return placed.result(add_step(tracer, type, inputs));
}

Value elementwise(const std::string& type, const Values& given, const Formula& formula) {
  if (std::ranges::all_of(given, &Value::is_constant)) return combined(given, formula);
  const Values operands = trimmed(given);
  for (const Value& operand : operands) {
    if (operand.is_weight() && (type == "multiply" || type == "divide"))
      operand.tracer->note_factor(operand);
  }
  Dims dims;
  for (const Value& operand : operands) dims = broadcast_dims(dims, operand.view.dims());
  const auto weight_of = [](const Value& x) {
    return std::tuple(x.has_samples, size_of(x.view.dims()), x.layer >= 0);
  };
  const Value& largest = *std::ranges::max_element(operands, {}, weight_of);
  if (largest.view.dims() == dims) return following(largest, type, operands);

  Dims order = order_of(largest);
  if (size_of(permuted(dims, order)) != size_of(dims)) order = completed(order, dims.size());
  std::vector<int> inputs;
  inputs.reserve(operands.size());
  for (const Value& operand : operands) inputs.push_back(place(operand, order).layer);
  return Placed{largest, order}.result(largest.tracer->add(type, inputs), dims);
}

/// The one number that `y` is, where it does not widen x, and x is no constant.
std::optional<double> plain_beside(const Value& x, const Value& y) {
  const std::optional<Number> number = uniform_number(y);
  if (!number || is_batch_size(y) || x.is_constant() ||
      broadcast_dims(x.dims(), y.dims()) != x.dims())
    return std::nullopt;
  return x.tracer->use(*number);
}

Value scaled(const Value& x, double factor) {
  return factor == 1 ? x : mapped(x, "scale", {{"factor", factor}});
}

double truth(bool is_so) { return is_so ? 1 : 0; }

}  // namespace

Value activate(std::string_view activation, const Value& x, double slope) {
  const auto kind = std::ranges::find(kActivationKinds, activation, &ActivationKind::name);
  if (kind == kActivationKinds.end()) refuse("Covey has no activation {}", activation);
  if (!kind->function) return x;
  if (x.is_constant())
    return combined({x},
                    [&](Numbers of) { return op::evaluate(*kind->function, of[0], slope).value; });
  Attributes attributes{{"activation", std::string(activation)}};
  if (activation == "leaky_relu") attributes["slope"] = slope;
  return mapped(x, "activation", attributes);
}

Value guarded_root(const Value& x) {
  if (x.is_constant()) return activate("sqrt", x);
  return mapped(x, "activation", {{"activation", std::string("sqrt")}, {"guarded", true}});
}

Value operator+(const Value& x, const Value& y) {
  if (x.is_constant() && !y.is_constant()) return y + x;
  if (plain_beside(x, y) == 0) return x;
  return elementwise("add", {x, y}, [](Numbers of) { return of[0] + of[1]; });
}

Value operator-(const Value& x, const Value& y) {
  if (const auto number = plain_beside(x, y)) return x + -*number;
  if (const auto number = plain_beside(y, x)) return scaled(y, -1) + *number;
  return elementwise("subtract", {x, y}, [](Numbers of) { return of[0] - of[1]; });
}

Value operator*(const Value& x, const Value& y) {
  if (x.is_constant() && !y.is_constant()) return y * x;
  if (const auto factor = plain_beside(x, y)) return scaled(x, *factor);
  if (const Optional dropped = masked(x, y)) return *dropped;
  if (const Optional dropped = masked(y, x)) return *dropped;
  return elementwise("multiply", {x, y}, [](Numbers of) { return of[0] * of[1]; });
}

Value operator/(const Value& x, const Value& y) {
  const double divisor = plain_beside(x, y).value_or(0);
  if (std::isnormal(static_cast<float>(1 / divisor))) return scaled(x, 1 / divisor);
  return quotient(x, y);
}

Value quotient(const Value& x, const Value& y) {
  return elementwise("divide", {x, y}, [](Numbers of) { return of[0] / of[1]; });
}

Value maximum(const Value& x, const Value& y) {
  return elementwise("maximum", {x, y}, [](Numbers of) { return std::max(of[0], of[1]); });
}

Value minimum(const Value& x, const Value& y) {
  return elementwise("minimum", {x, y}, [](Numbers of) { return std::min(of[0], of[1]); });
}

Value power(const Value& x, const Value& y) {
  const double exponent = plain_beside(x, y).value_or(0);
  if (exponent == 0.5) return activate("sqrt", x);
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  return elementwise("power", {x, y}, [](Numbers of) { return std::pow(of[0], of[1]); });
}

Value less(const Value& x, const Value& y) {
  return elementwise("less", {x, y}, [](Numbers of) { return truth(of[0] < of[1]); });
}

Value equal(const Value& x, const Value& y) {
  return elementwise("equal", {x, y}, [](Numbers of) { return truth(of[0] == of[1]); });
}

Value where(const Value& condition, const Value& yes, const Value& no) {
  return elementwise("where", {condition, yes, no},
                     [](Numbers of) { return of[0] != 0 ? of[1] : of[2]; });
}

Value clip(const Value& x, const Optional& low, const Optional& high) {
  if (low && high && plain_beside(x, *low) == 0 && plain_beside(x, *high) == 6)
    return activate("relu6", x);
  const Value raised = low ? maximum(x, *low) : x;
  return high ? minimum(raised, *high) : raised;
}

Value stop_gradient(const Value& x) { return x.is_constant() ? x : mapped(x, "stop_gradient", {}); }

}  // namespace covey::tracing
