// Winograd's method along one axis, compiled once per instruction set.
//
// F(m, r) gives a tile of m outputs of a filter w with r taps as A'[(G w) * (B' x)], for a patch x
// of m + r - 1 values and with * taken element by element. Those products are the "points". An axis
// has these three transforms, and the transposes of two, which take gradients back.
#if defined(COVEY_WINOGRAD_AXIS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_WINOGRAD_AXIS_INL
#undef COVEY_WINOGRAD_AXIS_INL
#else
#define COVEY_WINOGRAD_AXIS_INL
#endif

#include <array>
#include <numbers>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

template <int kCount>
struct Line {
  static constexpr int kSize = kCount;
  Vector at[kCount];
};

/// a + factor b
HWY_INLINE Vector plus(Vector a, float factor, Vector b) {
  return hn::MulAdd(hn::Set(kFloats, factor), b, a);
}
HWY_INLINE Vector minus(Vector a, float factor, Vector b) {
  return hn::NegMulAdd(hn::Set(kFloats, factor), b, a);
}

/// F(1, 1), for an axis along which the filter does not reach.
struct OneTap {
  static constexpr int kTile = 1, kTaps = 1;

  struct Unchanged {
    using From = Line<1>;
    HWY_INLINE From operator()(const From& line) const { return line; }
  };
  using PatchToPoints = Unchanged;
  using PointsToTile = Unchanged;
  using TileToPoints = Unchanged;
  using FilterToPoints = Unchanged;
  using PointsToFilter = Unchanged;
};

/// F(4, 3) at 0, +-a, +-1/a and infinity, with a^2 = 2. That has half the error of the usual 0, +-1
/// and +-2, which bf16 needs. Most time is spent here, so common terms are shared by hand.
struct SixPoints {
  static constexpr int kTile = 4, kTaps = 3;
  static constexpr float kA = std::numbers::sqrt2_v<float>, kB = kA / 2;

  /// B' x
  struct PatchToPoints {
    using From = Line<6>;
    HWY_INLINE Line<6> operator()(const From& line) const {
      const auto& x = line.at;
      const Vector a = minus(x[4], 0.5, x[2]), b = minus(x[3], 0.5, x[1]);
      const Vector c = minus(x[4], 2, x[2]), d = minus(x[3], 2, x[1]);
      return {{minus(x[0] + x[4], 2.5, x[2]), plus(a, kA, b), minus(a, kA, b), plus(c, kB, d),
               minus(c, kB, d), minus(x[1] + x[5], 2.5, x[3])}};
    }
  };

  /// A' m
  struct PointsToTile {
    using From = Line<6>;
    HWY_INLINE Line<4> operator()(const From& line) const {
      const auto& m = line.at;
      const Vector a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
      return {{m[0] + a + c, plus(b * splat(kA), kB, d), plus(a + a, 0.5, c),
               plus(plus(m[5], 2 * kA, b), kB / 2, d)}};
    }
  };

  /// A y, the transpose of the above, which takes gradients back.
  struct TileToPoints {
    using From = Line<4>;
    HWY_INLINE Line<6> operator()(const From& line) const {
      const auto& y = line.at;
      const Vector a = plus(y[0], 2, y[2]), b = plus(y[1], 2, y[3]);
      const Vector c = plus(y[0], 0.5, y[2]), d = plus(y[1], 0.5, y[3]);
      return {{y[0], plus(a, kA, b), minus(a, kA, b), plus(c, kB, d), minus(c, kB, d), y[3]}};
    }
  };

  /// G w
  struct FilterToPoints {
    using From = Line<3>;
    HWY_INLINE Line<6> operator()(const From& line) const {
      const auto& w = line.at;
      const Vector a = plus(w[0], 2, w[2]) * splat(1.0 / 6);
      const Vector c = plus(w[0], 0.5, w[2]) * splat(-2.0 / 3);
      return {{w[0], plus(a, kA / 6, w[1]), minus(a, kA / 6, w[1]), minus(c, kA / 3, w[1]),
               plus(c, kA / 3, w[1]), w[2]}};
    }
  };

  /// G' u, likewise the transpose.
  struct PointsToFilter {
    using From = Line<6>;
    HWY_INLINE Line<3> operator()(const From& line) const {
      const auto& u = line.at;
      const Vector a = u[1] + u[2], c = u[3] + u[4];
      return {{plus(u[0], 1.0F / 6, minus(a, 4, c)),
               minus(u[1] - u[2], 2, u[3] - u[4]) * splat(kA / 6), plus(u[5], 1.0F / 3, a - c)}};
    }
  };
};

/// The matrices of Toom and Cook, which evaluate polynomials at seven places and at infinity.
namespace eight_points {

inline constexpr std::array<double, 7> kPlaces{0, 1, -1, 2, -2, 0.5, -0.5};

constexpr double power(int point, int exponent, int highest) {
  if (point == 7) return exponent == highest ? 1 : 0;
  double result = 1;
  for (int i = 0; i < exponent; ++i) result *= kPlaces[point];
  return result;
}

/// The coefficients of the polynomial that is zero at all the places but that of `point`.
constexpr std::array<double, 8> vanishing_elsewhere(int point) {
  std::array<double, 8> c{1};
  for (int other = 0; other < 7; ++other) {
    if (other == point) continue;
    for (int i = 7; i >= 0; --i) c[i] = (i > 0 ? c[i - 1] : 0) - kPlaces[other] * c[i];
  }
  return c;
}

constexpr double patch_entry(int point, int pixel) { return vanishing_elsewhere(point)[pixel]; }

template <int kTile>
constexpr double tile_entry(int point, int pixel) {
  return power(point, pixel, kTile - 1);
}

template <int kTaps>
constexpr double filter_entry(int point, int tap) {
  double there = 0;
  for (int i = 0; i < 8; ++i) there += vanishing_elsewhere(point)[i] * power(point, i, 7);
  return power(point, tap, kTaps - 1) / there;
}

/// The product with a matrix of a row for each point, or with its transpose.
template <double (*kEntry)(int, int), int kColumns, bool kToPoints>
struct Product {
  using From = Line<kToPoints ? kColumns : 8>;
  using To = Line<kToPoints ? 8 : kColumns>;

  HWY_INLINE To operator()(const From& line) const {
    To result;
    unrolled<To::kSize>([&](auto i) HWY_ATTR {
      Vector sum = zeros();
      unrolled<From::kSize>([&](auto j) HWY_ATTR {
        constexpr int kTo = decltype(i)::value, kFrom = decltype(j)::value;
        constexpr auto kFactor =
            static_cast<float>(kToPoints ? kEntry(kTo, kFrom) : kEntry(kFrom, kTo));
        if constexpr (kFactor != 0) sum = plus(sum, kFactor, line.at[j]);
      });
      result.at[i] = sum;
    });
    return result;
  }
};

}  // namespace eight_points

/// F(6, 3), F(4, 5) or F(2, 7).
template <int kCount>
struct EightPoints {
  static constexpr int kTile = 9 - kCount, kTaps = kCount;

  using PatchToPoints = eight_points::Product<eight_points::patch_entry, 8, true>;
  using PointsToTile = eight_points::Product<eight_points::tile_entry<kTile>, kTile, false>;
  using TileToPoints = eight_points::Product<eight_points::tile_entry<kTile>, kTile, true>;
  using FilterToPoints = eight_points::Product<eight_points::filter_entry<kTaps>, kTaps, true>;
  using PointsToFilter = eight_points::Product<eight_points::filter_entry<kTaps>, kTaps, false>;
};

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
