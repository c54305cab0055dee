#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "base/portable.hpp"

/// The functions of one number, each defined once for all backends. A new one needs a name in
/// `Function`, a formula, and a case in `with_formula`; kernels and tests follow from those.
namespace covey::op {

enum class Function : std::uint8_t {
  relu,
  gelu,
  silu,
  tanh,
  sigmoid,
  leaky_relu,
  relu6,
  hardsigmoid,
  hardswish,
  elu,
  selu,
  softplus,
  mish,
  scale,
  erf,
  sqrt,
  reciprocal,
  exp,
  log,
  abs,
  sin,
  cos,
  floor,
  round
};

/// A `Number` is a double in the reference, a float on a GPU, and a vector of floats on a CPU. It
/// has arithmetic, <, >, `where`, and the functions named below. A formula's value must be NaN if x
/// is, so that a run that diverges is noticed, and nothing but the value itself may overflow for a
/// large x.
namespace formula {

using std::abs, std::cos, std::erfc, std::exp, std::expm1, std::floor, std::log, std::log1p,
    std::rint, std::sin, std::sqrt, std::tanh;

/// The ?: of formulas.
template <class Yes, class No>
COVEY_PORTABLE auto where(bool condition, Yes yes, No no) {
  return condition ? yes : no;
}

/// f(x), f'(x) and f''(x). A kernel pays only for the one that it reads.
template <class Number>
struct Derivatives {
  Number value, slope, curvature;
};

/// s = 1 / (1 + exp(-x)) and 1 - s, both accurate however small.
template <class Number>
struct Logistic {
  Number s, rest;
};

template <class Number>
COVEY_PORTABLE Logistic<Number> logistic(const Number& x) {
  const Number odds = exp(-abs(x));
  const Number larger = 1 / (1 + odds);
  const Number smaller = odds * larger;
  return {where(x < 0, smaller, larger), where(x < 0, larger, smaller)};
}

struct Relu {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return {where(x < 0, 0, x), where(x > 0, Number(1), 0), 0};
  }
};

/// x times the normal distribution function.
struct Gelu {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const Number z = x * Number(-1 / std::numbers::sqrt2);
    const Number cdf = erfc(z) / 2;
    const Number pdf = exp(-z * z) * Number(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return {x * cdf, cdf + x * pdf, 2 * pdf - x * (x * pdf)};
  }
};

struct Silu {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const auto [s, rest] = logistic(x);
    return {x * s, s * (1 + x * rest), s * rest * (2 + x * (rest - s))};
  }
};

struct Tanh {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const auto [s, rest] = logistic(2 * x);
    return {tanh(x), 4 * s * rest, 8 * s * rest * (rest - s)};
  }
};

struct Sigmoid {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const auto [s, rest] = logistic(x);
    return {s, s * rest, s * rest * (rest - s)};
  }
};

struct LeakyRelu {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& leak) {
    const Number slope = where(x > 0, 1, leak);
    return {slope * x, slope, 0};
  }
};

/// `value` where x lies strictly between the bounds, and zero elsewhere.
template <class Number>
COVEY_PORTABLE Number within(const Number& x, int low, int high, const Number& value) {
  return where(x > low, where(x < high, value, 0), 0);
}

struct Relu6 {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return {where(x < 0, 0, where(x > 6, 6, x)), within(x, 0, 6, Number(1)), 0};
  }
};

struct Hardsigmoid {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& parameter) {
    const auto sixth = Number(1.0 / 6);
    return {Relu6::at(x + 3, parameter).value * sixth, within(x, -3, 3, sixth), 0};
  }
};

struct Hardswish {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& parameter) {
    const Derivatives<Number> gate = Hardsigmoid::at(x, parameter);
    return {x * gate.value, gate.value + x * gate.slope, 2 * gate.slope};
  }
};

/// `above` x for a positive x, and otherwise `below` (exp(x) - 1).
template <class Number>
COVEY_PORTABLE Derivatives<Number> exponential_linear(const Number& x, const Number& above,
                                                      const Number& below) {
  const Number negative = where(x > 0, 0, x);
  const Number growth = below * exp(negative);
  return {where(x > 0, above * x, below * expm1(negative)), where(x > 0, above, growth),
          where(x > 0, 0, growth)};
}

struct Elu {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return exponential_linear(x, Number(1), Number(1));
  }
};

struct Selu {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    constexpr double kScale = 1.0507009873554805, kAlpha = 1.6732632423543772;
    return exponential_linear(x, Number(kScale), Number(kScale * kAlpha));
  }
};

/// log(1 + exp(x))
struct Softplus {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const auto [s, rest] = logistic(x);
    return {where(x < 0, 0, x) + log1p(exp(-abs(x))), s, s * rest};
  }
};

/// x tanh(softplus(x)), where that gate is (1 - rest^2) / (1 + rest^2).
struct Mish {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const auto [s, rest] = logistic(x);
    const Number share = 1 / (1 + rest * rest);
    const Number gate = s * (1 + rest) * share;
    const Number opening = 4 * s * (rest * share) * (rest * share);
    return {x * gate, gate + x * opening, 2 * opening + x * opening * (rest - 2 * gate * s)};
  }
};

struct Scale {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& factor) {
    return {factor * x, factor, 0};
  }
};

/// Near zero, where erfc would cancel, it is the start of its series.
struct Erf {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const Number slope = exp(-x * x) * Number(2 * std::numbers::inv_sqrtpi);
    const Number square = x * x;
    const Number series =
        x * Number(2 * std::numbers::inv_sqrtpi) *
        (1 - square / 3 * (1 - square * Number(0.3) * (1 - square * Number(5.0 / 21))));
    return {where(abs(x) < Number(0.1), series, erfc(-x) - 1), slope, -2 * (x * slope)};
  }
};

/// With a guard of 1 it is zero, and flat, up to x = 0. So a norm of zero has PyTorch's gradient.
struct Sqrt {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& guard) {
    const Number root = sqrt(where(guard > 0, where(x < 0, 0, x), x));
    const Number slope = where(root < guard, where(x > 0, 1 / (2 * root), 0), 1 / (2 * root));
    return {root, slope, -2 * slope * slope * slope};
  }
};

/// With a guard it is 0 for x = 0.
struct Reciprocal {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& guard) {
    const Number r = where(guard > 0, where(abs(x) > 0, 1 / x, x), 1 / x);
    return {r, -r * r, 2 * r * r * r};
  }
};

struct Exp {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const Number y = exp(x);
    return {y, y, y};
  }
};

struct Log {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const Number r = 1 / x;
    return {log(x), r, -r * r};
  }
};

struct Abs {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return {abs(x), where(x > 0, 1, where(x < 0, Number(-1), 0)), 0};
  }
};

struct Sin {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const Number y = sin(x);
    return {y, cos(x), -y};
  }
};

struct Cos {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    const Number y = cos(x);
    return {y, -sin(x), -y};
  }
};

struct Floor {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return {floor(x), 0, 0};
  }
};

/// Halves go to the even neighbour.
struct Round {
  template <class Number>
  COVEY_PORTABLE static Derivatives<Number> at(const Number& x, const Number& /*parameter*/) {
    return {rint(x), 0, 0};
  }
};

/// gradient f'(x). A closed ReLU passes nothing on, not even NaN.
template <class Formula, class Number>
COVEY_PORTABLE Number through_slope(const Number& gradient, const Number& x,
                                    const Number& parameter) {
  if constexpr (std::is_same_v<Formula, Relu>) {
    return where(x > 0, gradient, 0);
  } else {
    return gradient * Formula::at(x, parameter).slope;
  }
}

}  // namespace formula

/// Calls `use` with the formula of a function.
template <class Use>
COVEY_PORTABLE constexpr void with_formula(Function kind, const Use& use) {
  switch (kind) {
    case Function::relu: return use(formula::Relu{});
    case Function::gelu: return use(formula::Gelu{});
    case Function::silu: return use(formula::Silu{});
    case Function::tanh: return use(formula::Tanh{});
    case Function::sigmoid: return use(formula::Sigmoid{});
    case Function::leaky_relu: return use(formula::LeakyRelu{});
    case Function::relu6: return use(formula::Relu6{});
    case Function::hardsigmoid: return use(formula::Hardsigmoid{});
    case Function::hardswish: return use(formula::Hardswish{});
    case Function::elu: return use(formula::Elu{});
    case Function::selu: return use(formula::Selu{});
    case Function::softplus: return use(formula::Softplus{});
    case Function::mish: return use(formula::Mish{});
    case Function::scale: return use(formula::Scale{});
    case Function::erf: return use(formula::Erf{});
    case Function::sqrt: return use(formula::Sqrt{});
    case Function::reciprocal: return use(formula::Reciprocal{});
    case Function::exp: return use(formula::Exp{});
    case Function::log: return use(formula::Log{});
    case Function::abs: return use(formula::Abs{});
    case Function::sin: return use(formula::Sin{});
    case Function::cos: return use(formula::Cos{});
    case Function::floor: return use(formula::Floor{});
    case Function::round: return use(formula::Round{});
  }
}

/// The functions are Function(0) to Function(function_count() - 1).
COVEY_PORTABLE constexpr int function_count() {
  int count = 0;
  for (int i = 0; i == count; ++i) with_formula(Function(i), [&](auto /*formula*/) { ++count; });
  return count;
}

/// For floats and doubles, one at a time.
template <class Number>
COVEY_PORTABLE formula::Derivatives<Number> evaluate(Function kind, Number x, Number parameter) {
  formula::Derivatives<Number> result{};
  with_formula(kind, [&](auto formula) { result = formula.at(x, parameter); });
  return result;
}

}  // namespace covey::op
