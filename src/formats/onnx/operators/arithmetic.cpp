// Operators that work element by element, in terms of the few that Covey has.
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

/// Lets the formulas below read as formulas.
struct Term {
  Site& site;
  Activation x;

  Term apply(Function function, double slope = 0) const {
    return {site, applied(site, x, function, slope)};
  }
  Term with(Operator how, const Value& other) const {
    return {site, combined(site, how, x, other)};
  }
  Term operator*(double factor) const { return {site, scaled(site, x, factor)}; }
  Term operator+(double offset) const { return {site, shifted(site, x, offset)}; }
  Term operator-() const { return *this * -1; }
  Term operator*(const Term& other) const { return with(Operator::times, other.x); }
  Term operator+(const Term& other) const { return with(Operator::plus, other.x); }

  Term above_zero() const { return apply(Function::relu); }
  Term below_zero() const { return -(-*this).above_zero(); }
};

/// A formula may read its operand more than once, so no step may change the layer that gives it.
Term shared(Term term) {
  term.x.is_shared = true;
  return term;
}

template <class Formula>
Rule unary(Formula formula) {
  return giving([formula](Site& site) { return formula(shared({site, site.activation(0)})).x; });
}

Rule function(Function kind) {
  return unary([kind](const Term& x) { return x.apply(kind); });
}

/// For an operator whose operands, of which there may be more than two, can come in any order.
template <class Formula>
Rule commuting(Formula formula) {
  return giving([formula](Site& site) {
    std::size_t first = 0;
    while (first + 1 < site.input_count() && !site.is<Activation>(first)) ++first;
    Activation x = site.activation(first);
    for (std::size_t i = 0; i < site.input_count(); ++i) {
      if (i != first) x = formula(Term{site, x}, site.value(i)).x;
    }
    return x;
  });
}

Term sum(const Term& x, const Value& y) { return x.with(Operator::plus, y); }
Term product(const Term& x, const Value& y) { return x.with(Operator::times, y); }
Term larger(const Term& x, const Value& y) { return x.with(Operator::larger, y); }
Term smaller(const Term& x, const Value& y) { return x.with(Operator::smaller, y); }

Term difference(const Term& x, const Value& y) {
  const Inventory& inventory = x.site.inventory;
  if (const auto* other = std::get_if<Activation>(&y)) return x + -Term{x.site, *other};
  if (inventory.is_trained(y, Slot::operand)) return -sum(-x, y);
  return sum(x, combined({inventory.constant(y)}, [](auto of) { return -of[0]; }));
}

Activation subtract(Site& site) {
  if (site.is<Activation>(0)) return difference({site, site.activation(0)}, site.value(1)).x;
  return sum(-Term{site, site.activation(1)}, site.value(0)).x;
}

Activation divide(Site& site) {
  if (site.is<Activation>(1))
    return product(Term{site, site.activation(1)}.apply(Function::reciprocal), site.value(0)).x;
  return product({site, site.activation(0)},
                 combined({site.constant(1)}, [](auto of) { return 1 / of[0]; }))
      .x;
}

Term power(const Term& x, double exponent) {
  constexpr double kMost = 8;
  if (exponent < 0) return power(x, -exponent).apply(Function::reciprocal);
  if (exponent == 0.5) return x.apply(Function::sqrt);
  if (!(exponent >= 1 && exponent <= kMost) || exponent != std::floor(exponent))
    refuse("its exponent is neither a half nor a small whole number");
  return exponent == 1 ? x : x * power(x, exponent - 1);
}

Term raised_to_power(const Term& x) {
  if (x.site.inventory.is_trained(x.site.value(1), Slot::operand))
    refuse("its exponent is trained");
  return power(x, x.site.number(1));
}

Term clip(const Term& x) {
  constexpr double kBoundless = 1e30;
  const Site& site = x.site;
  const double low = site.has(1) ? site.number(1) : site.real("min", -kBoundless);
  const double high = site.has(2) ? site.number(2) : site.real("max", kBoundless);
  if (low == 0 && high < kBoundless && high > 0)
    return (x * (6 / high)).apply(Function::relu6) * (high / 6);
  const Term raised = low > -kBoundless ? larger(x, Constant::real(low)) : x;
  return high < kBoundless ? smaller(raised, Constant::real(high)) : raised;
}

Term hard_sigmoid(const Term& x) {
  const auto slope = static_cast<float>(6 * x.site.real("alpha", 0.2));  // 1 for PyTorch's
  const double offset = 6 * x.site.real("beta", 0.5) - 3;
  return (x * slope + offset).apply(Function::hardsigmoid);
}

Term exponential_linear(const Term& x, double alpha) {
  return alpha == 1 ? x.apply(Function::elu)
                    : x.above_zero() + x.below_zero().apply(Function::elu) * alpha;
}

Term selu(const Term& x) {
  return exponential_linear(x, x.site.real("alpha", 1.6732632423543772)) *
         x.site.real("gamma", 1.0507009873554805);
}

Term gelu(const Term& x) {
  if (x.site.text("approximate", "none") == "none") return x.apply(Function::gelu);
  constexpr double kSteepness = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * ((x + x * x * x * 0.044715) * kSteepness).apply(Function::sigmoid);
}

Term parametric_relu(const Term& x) {
  const Value& slope = x.site.value(1);
  return x.above_zero() + product(x.below_zero(), slope);
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"Add", commuting(sum)},
      {"Sum", commuting(sum)},
      {"Mul", commuting(product)},
      {"Max", commuting(larger)},
      {"Min", commuting(smaller)},
      {"Sub", giving(subtract)},
      {"Div", giving(divide)},
      {"Pow", unary(raised_to_power)},
      {"Neg", unary([](const Term& x) { return -x; })},
      {"Abs", unary([](const Term& x) { return x.above_zero() + (-x).above_zero(); })},
      {"Clip", unary(clip)},
      {"Relu", function(Function::relu)},
      {"LeakyRelu", unary([](const Term& x) {
         return x.apply(Function::leaky_relu, x.site.real("alpha", 0.01));
       })},
      {"PRelu", unary(parametric_relu)},
      {"Elu", unary([](const Term& x) { return exponential_linear(x, x.site.real("alpha", 1)); })},
      {"Selu", unary(selu)},
      {"Gelu", unary(gelu)},
      {"Swish", unary([](const Term& x) {
         return x * (x * x.site.real("alpha", 1)).apply(Function::sigmoid);
       })},
      {"Sigmoid", function(Function::sigmoid)},
      {"HardSigmoid", unary(hard_sigmoid)},
      {"HardSwish", function(Function::hardswish)},
      {"Tanh", function(Function::tanh)},
      {"Softplus", function(Function::softplus)},
      {"Mish", function(Function::mish)},
      {"Erf", function(Function::erf)},
      {"Sqrt", function(Function::sqrt)},
      {"Reciprocal", function(Function::reciprocal)},
  };
}

}  // namespace covey::from_onnx
