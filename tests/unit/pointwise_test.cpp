// All backends share these formulas, so comparing backends says nothing about them.
#include "kernels/pointwise.hpp"

#include <gtest/gtest.h>

namespace covey::op {
namespace {

TEST(Pointwise, HasTheValuesOfTheTables) {
  struct Known {
    Function kind;
    double x, value, parameter = 0;
  };
  constexpr Known kKnown[] = {
      {Function::relu, -2, 0},
      {Function::relu, 3, 3},
      {Function::gelu, -10, -7.619853024160527e-23},
      {Function::gelu, -1, -0.15865525393145705},
      {Function::gelu, 2, 1.9544997361036416},
      {Function::silu, -1, -0.2689414213699951},
      {Function::silu, 2, 1.7615941559557649},
      {Function::tanh, -1, -0.7615941559557649},
      {Function::tanh, 0.5, 0.46211715726000974},
      {Function::sigmoid, -100, 3.720075976020836e-44},
      {Function::sigmoid, 1, 0.7310585786300049},
      {Function::leaky_relu, -2, -0.5, 0.25},
      {Function::leaky_relu, 3, 3, 0.25},
      {Function::relu6, 2, 2},
      {Function::relu6, 7, 6},
      {Function::hardsigmoid, -4, 0},
      {Function::hardsigmoid, 1.5, 0.75},
      {Function::hardswish, -1.5, -0.375},
      {Function::hardswish, 4, 4},
      {Function::elu, -1, -0.6321205588285577},
      {Function::elu, 2, 2},
      {Function::selu, -1, -1.1113307378125625},
      {Function::selu, 2, 2.101401974710961},
      {Function::softplus, -100, 3.720075976020836e-44},
      {Function::softplus, 1, 1.3132616875182228},
      {Function::mish, -1, -0.30340146137410895},
      {Function::mish, 1, 0.8650983882673103},
      {Function::scale, -2, -3, 1.5},
      {Function::erf, 0.01, 0.011283415555849616},
      {Function::erf, -1, -0.8427007929497149},
      {Function::sqrt, 6.25, 2.5},
      {Function::reciprocal, -4, -0.25},
      {Function::sqrt, -1, 0, 1},
      {Function::reciprocal, 0, 0, 1},
      {Function::exp, -1, 0.36787944117144233},
      {Function::log, 2, 0.6931471805599453},
      {Function::abs, -2, 2},
      {Function::sin, 1, 0.8414709848078965},
      {Function::cos, 1, 0.5403023058681398},
      {Function::floor, -1.5, -2},
      {Function::round, 2.5, 2},
  };
  for (const auto& [kind, x, value, parameter] : kKnown) {
    EXPECT_NEAR(evaluate(kind, x, parameter).value, value, 1e-13 * std::abs(value))
        << "function " << static_cast<int>(kind) << " at " << x;
  }
}

TEST(Pointwise, HasTheDerivativesOfFiniteDifferences) {
  constexpr double kStep = 1e-5;
  for (int kind = 0; kind < function_count(); ++kind) {
    const auto f = [&](double x) { return evaluate(Function(kind), x, 0.3); };
    for (int i = -80; i < 80; ++i) {
      const double x = (i + 0.37) / 10;  // clear of the round numbers where kinks lie
      const auto is = [&](Function one) { return Function(kind) == one; };
      const bool has_pole = is(Function::sqrt) || is(Function::reciprocal) || is(Function::log);
      // There, differences are no reference.
      if ((has_pole && std::abs(x) < 1) || (is(Function::log) && x < 0) ||
          (is(Function::exp) && x > 3))
        continue;
      SCOPED_TRACE(testing::Message() << "function " << kind << " at " << x);
      ASSERT_NEAR(f(x).slope, (f(x + kStep).value - f(x - kStep).value) / (2 * kStep), 1e-8);
      ASSERT_NEAR(f(x).curvature, (f(x + kStep).slope - f(x - kStep).slope) / (2 * kStep), 1e-8);
    }
  }
}

TEST(Pointwise, ShowsWhatIsUndefined) {
  EXPECT_TRUE(std::isnan(evaluate(Function::sqrt, -1.0, 0.0).value));
  EXPECT_TRUE(std::isinf(evaluate(Function::reciprocal, 0.0, 0.0).value));
}

TEST(Pointwise, CountsTheFunctions) {
  EXPECT_GT(function_count(), static_cast<int>(Function::sigmoid));
}

}  // namespace
}  // namespace covey::op
