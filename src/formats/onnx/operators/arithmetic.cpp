// Operators that work element by element.
#include <algorithm>
#include <numbers>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

using X = const Value&;
using Binary = Value (*)(X, X);

template <class Formula>
Rule unary(Formula formula) {
  return [formula](Site& site) {
    if constexpr (std::invocable<Formula, X>) {
      return formula(site.value(0));
    } else {
      return formula(site, site.value(0));
    }
  };
}

Rule activation(const char* name) {
  return unary([name](X x) { return activate(name, x); });
}

/// An input, as an operand of the node's others.
Value operand(const Site& site, std::size_t input) {
  for (std::size_t other = 0; other < site.input_count(); ++other) {
    if (site.has(other) && site.seen(other).has_samples) return site.value(input, Slot::operand);
  }
  const bool is_scaled = site.node.type == "Mul" && input < 2 && site.seen(1 - input).rank() == 0;
  return site.value(input, is_scaled ? Slot::repeated : Slot::other);
}

/// Scaling the input down, or shifting it far, is what a model does that expects bytes.
void note_rescaling(const Site& site, std::size_t input, X by) {
  constexpr double kFar = 16;
  const std::string& type = site.node.type;
  const auto is_drastic = [&](const Number& number) {
    const double size = std::abs(number.value);
    if (type == "Mul" || type == "Div") return (type == "Mul" ? 1 / size : size) >= 2 * kFar;
    return (type == "Add" || type == "Sub") && size > kFar;
  };
  if (by.is_constant() && std::ranges::all_of(*by.numbers, is_drastic)) site.needs_unscaled(input);
}

/// A file with fixed sides has them as plain numbers, as in `x.sum(-1) / width`.
void note_averaging(const Site& site, X sum, X by) {
  Tracer& tracer = site.whole.tracer;
  const auto pixels = [&](int of) { return site.whole.builder.shape(of).pixels(); };
  const ImportedLayer* layer = sum.has_samples ? tracer.find(sum.layer) : nullptr;
  if (!site.whole.has_fixed_sides || !by.is_constant() || layer == nullptr) return;
  const bool is_sum = layer->type == "sum" || layer->type == "global_sum_pool";
  if (is_sum && pixels(layer->inputs[0]) > pixels(sum.layer)) tracer.build_size_in();
}

/// Of any number of operands.
Rule chained(Binary function) {
  return [function](Site& site) {
    Value x = operand(site, 0);
    for (std::size_t i = 1; i < site.input_count(); ++i) {
      const Value y = operand(site, i);
      note_rescaling(site, 0, y);
      note_rescaling(site, i, x);
      note_averaging(site, x, y);
      note_averaging(site, y, x);
      x = function(x, y);
    }
    return x;
  };
}

Rule truth(Binary function) {
  return [function](Site& site) {
    site.gives_whole = true;
    return function(site.value(0), site.value(1));
  };
}

Value mean(Site& site) {
  return chained(operator+)(site).front() / static_cast<double>(site.input_count());
}

Value divide(Site& site) {
  const Value x = operand(site, 0), y = site.value(1);
  note_rescaling(site, 0, y);
  note_averaging(site, x, y);
  return site.gives_whole ? truncated(quotient(x, y)) : x / y;
}

Value modulo(const Site& site, X x) {
  const Value y = site.value(1), times = quotient(x, y);
  return x - y * (site.integer("fmod", 0) != 0 ? truncated(times) : activate("floor", times));
}

Value raise(const Site& site, X x) {
  const Value y = power(x, site.value(1));
  return site.gives_whole ? truncated(y) : y;
}

Value choose(Site& site) {
  site.gives_whole = site.known(1).is_whole;
  return where(site.value(0), site.value(1), site.value(2));
}

Value bounded(const Site& site, X x) {
  const auto bound = [&](std::size_t input, const char* name) {
    return site.attribute(name) != nullptr ? Optional(site.real(name, 0)) : site.optional(input);
  };
  return clip(x, bound(1, "min"), bound(2, "max"));
}

Value hard_sigmoid(const Site& site, X x) {
  const auto slope = static_cast<float>(6 * site.real("alpha", 0.2));  // 1 for PyTorch's
  return activate("hardsigmoid", x * slope + (6 * site.real("beta", 0.5) - 3));
}

/// x above zero, and `factor` times the ELU of x / `width` below.
Value exponential_linear(X x, double factor, double width = 1) {
  const Value below = activate("elu", x / width);
  return factor == 1 && width == 1 ? below : where(less(0, x), x, below * factor);
}

Value selu(const Site& site, X x) {
  if (site.node.attributes.empty()) return activate("selu", x);
  return exponential_linear(x, site.real("alpha", 1.6732632423543772)) *
         site.real("gamma", 1.0507009873554805);
}

Value celu(const Site& site, X x) {
  const double alpha = site.real("alpha", 1);
  if (alpha <= 0) refuse("its alpha must be positive");
  return exponential_linear(x, alpha, alpha);
}

Value gelu(const Site& site, X x) {
  if (site.text("approximate", "none") == "none") return activate("gelu", x);
  constexpr double kSteepness = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * activate("sigmoid", (x + x * x * x * 0.044715) * kSteepness);
}

Value is_nan(Site& site) {
  site.gives_whole = true;
  const Value x = site.value(0);
  return 1 - equal(x, x);
}

/// Covey computes in float32, whatever real type the file asks for.
Value cast(Site& site, bool to_whole) {
  const bool is_whole = std::exchange(site.gives_whole, to_whole);
  return to_whole && !is_whole ? truncated(site.value(0)) : site.seen(0);
}

bool fits_any_type(X x) {
  const auto is_small = [](const Number& number) {
    return number.value >= 0 && number.value < 128;
  };
  return x.is_constant() && std::ranges::all_of(*x.numbers, is_small);
}

Value cast_to(Site& site) {
  const Element to = element_of(site.integer("to", 0));
  const bool wraps =
      !is_real(to) && to != Element::i32 && to != Element::i64 && to != Element::boolean;
  if (to == Element::other || (wraps && !site.gives_whole && !fits_any_type(site.seen(0))))
    refuse("it casts to a type that Covey lacks");
  if (to != Element::boolean) return cast(site, !is_real(to));
  site.gives_whole = true;
  return 1 - equal(site.value(0), 0);
}

}  // namespace

Value truncated(X x) { return where(less(x, 0), -activate("floor", -x), activate("floor", x)); }

Rules arithmetic_rules() {
  using S = const Site&;
  return {
      {"Add", chained(operator+)},
      {"Sum", chained(operator+)},
      {"Sub", chained(operator-)},
      {"Mul", chained(operator*)},
      {"Max", chained(maximum)},
      {"Min", chained(minimum)},
      {"Mean", mean},
      {"Div", divide},
      {"Mod", unary(modulo)},
      {"Pow", unary(raise)},
      {"Neg", unary([](X x) { return -x; })},
      {"Ceil", unary([](X x) { return -activate("floor", -x); })},
      {"Sign", unary([](X x) { return less(0, x) - less(x, 0); })},
      {"Clip", unary(bounded)},
      {"Cast", cast_to},
      {"CastLike", [](Site& site) { return cast(site, site.known(1).is_whole); }},

      {"Where", choose},
      {"Equal", truth(equal)},
      {"Less", truth(less)},
      {"Greater", truth([](X x, X y) { return less(y, x); })},
      {"LessOrEqual", truth([](X x, X y) { return 1 - less(y, x); })},
      {"GreaterOrEqual", truth([](X x, X y) { return 1 - less(x, y); })},
      {"And", truth(minimum)},
      {"Or", truth(maximum)},
      {"Xor", truth([](X x, X y) { return 1 - equal(x, y); })},
      {"Not", unary([](X x) { return 1 - x; })},
      {"IsNaN", is_nan},

      {"Abs", activation("abs")},
      {"Cos", activation("cos")},
      {"Erf", activation("erf")},
      {"Exp", activation("exp")},
      {"Floor", activation("floor")},
      {"HardSwish", activation("hardswish")},
      {"Log", activation("log")},
      {"Mish", activation("mish")},
      {"Reciprocal", activation("reciprocal")},
      {"Relu", activation("relu")},
      {"Round", activation("round")},
      {"Sigmoid", activation("sigmoid")},
      {"Sin", activation("sin")},
      {"Softplus", activation("softplus")},
      {"Sqrt", activation("sqrt")},
      {"Tanh", activation("tanh")},
      {"Celu", unary(celu)},
      {"Elu", unary([](S site, X x) { return exponential_linear(x, site.real("alpha", 1)); })},
      {"Gelu", unary(gelu)},
      {"HardSigmoid", unary(hard_sigmoid)},
      {"LeakyRelu",
       unary([](S site, X x) { return activate("leaky_relu", x, site.real("alpha", 0.01)); })},
      {"PRelu", unary([](S site, X x) { return where(less(0, x), x, x * operand(site, 1)); })},
      {"Selu", unary(selu)},
      {"Softsign", unary([](X x) { return x / (activate("abs", x) + 1); })},
      {"Swish",
       unary([](S site, X x) { return x * activate("sigmoid", x * site.real("alpha", 1)); })},
  };
}

}  // namespace covey::from_onnx
