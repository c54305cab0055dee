// A vector as the formulas of kernels/pointwise.hpp see it, compiled once per instruction set.
#if defined(COVEY_NUMBER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_NUMBER_INL
#undef COVEY_NUMBER_INL
#else
#define COVEY_NUMBER_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

// The formulas are compiled for the baseline, and call this code, which is not. So nothing here may
// be HWY_INLINE, and no argument or result may travel in a vector register, on which the two sides
// would disagree. A copy constructor of its own keeps a type in memory until it is inlined.
// NOLINTBEGIN(performance-unnecessary-value-param)

struct Number {
  Number(double value) : vector(splat(value)) {}
  explicit Number(Vector value) : vector(value) {}
  Number(const Number& other) : vector(other.vector) {}

  Vector vector;
};

struct Condition {
  explicit Condition(hn::Mask<Floats> value) : mask(value) {}
  Condition(const Condition& other) : mask(other.mask) {}

  hn::Mask<Floats> mask;
};

inline Number operator-(Number x) { return Number(hn::Neg(x.vector)); }
inline Number operator+(Number a, Number b) { return Number(a.vector + b.vector); }
inline Number operator-(Number a, Number b) { return Number(a.vector - b.vector); }
inline Number operator*(Number a, Number b) { return Number(a.vector * b.vector); }
inline Number operator/(Number a, Number b) { return Number(a.vector / b.vector); }
inline Condition operator<(Number a, Number b) { return Condition(a.vector < b.vector); }
inline Condition operator>(Number a, Number b) { return Condition(a.vector > b.vector); }

inline Number where(Condition condition, Number yes, Number no) {
  return Number(hn::IfThenElse(condition.mask, yes.vector, no.vector));
}
inline Number abs(Number x) { return Number(hn::Abs(x.vector)); }
inline Number sqrt(Number x) { return Number(hn::Sqrt(x.vector)); }
inline Number log1p(Number x) { return Number(hn::Log1p(kFloats, x.vector)); }

inline Number floor(Number x) { return Number(hn::Floor(x.vector)); }
inline Number rint(Number x) { return Number(hn::Round(x.vector)); }

/// Highway's own takes only positive, finite numbers.
inline Number log(Number x) {
  const Number usual = where(x < INFINITY, Number(hn::Log(kFloats, x.vector)), x);
  return where(x > 0, usual, where(x < 0, NAN, x - INFINITY));
}

/// For functions that are rare, and that vectors would get wrong far from zero.
inline Number lane_by_lane(Number x, float (*function)(float)) {
  float lanes[kLanes];
  hn::StoreU(x.vector, kFloats, lanes);
  for (float& lane : lanes) lane = function(lane);
  return Number(hn::LoadU(kFloats, lanes));
}
inline Number sin(Number x) { return lane_by_lane(x, sinf); }
inline Number cos(Number x) { return lane_by_lane(x, cosf); }

/// The coefficients begin with the constant term.
template <class... Higher>
Number polynomial(Number x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return polynomial(x, higher...) * x + constant;
  }
}

/// exp(x) = power (1 + excess), with a power of two. Highway's own would turn NaN into zero.
struct Exponential {
  Number power, excess;
};

inline Exponential exponential(Number unbounded) {
  // At these bounds the power is zero and infinity.
  const Number x = where(unbounded < -88, -88, where(unbounded > 89, 89, unbounded));
  // Adding this rounds to a whole number n, and leaves the exponent of 2^n in the lowest bits.
  constexpr double kRounder = 0x1.8p23 + 127;
  const Number rounded = x * std::numbers::log2e + kRounder;
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded.vector);
  const Number n = rounded - kRounder;
  constexpr double kShortLn2 = 355.0 / 512;  // its product with n is exact
  const Number r = x - n * kShortLn2 - n * (std::numbers::ln2 - kShortLn2);
  return {
      Number(hn::BitCast(kFloats, hn::ShiftLeft<23>(bits))),
      r * polynomial(r, 1, 0.49999997, 0.166665435, 0.0416672044, 0.00836655032, 0.00138822827)};
}

inline Number exp(Number x) {
  const auto [power, excess] = exponential(x);
  return power * (1 + excess);
}

inline Number expm1(Number x) {
  const auto [power, excess] = exponential(x);
  return where(x > 88, power * (1 + excess), power * excess + (power - 1));
}

inline Number tanh(Number x) {
  const Number m = expm1(-2 * abs(x));
  return Number(hn::CopySign((m / (2 + m)).vector, x.vector));
}

/// A minimax fit, with a relative error under 1e-6 beside that of rounding x^2.
inline Number erfc(Number x) {
  const Number t = 1 / (1 + 0.375 * abs(x));
  const Number tail = exp(-x * x) * t *
                      polynomial(t, 0.211338878, 0.215697229, 0.166622177, 0.283171356,
                                 -0.129747167, 0.388041168, -0.135124266);
  return where(x < 0, 2 - tail, tail);
}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
