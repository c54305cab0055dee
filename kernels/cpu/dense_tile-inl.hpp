// The matrix product inside the gradients of dense layers, compiled once per instruction set.
#if defined(COVEY_DENSE_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_DENSE_TILE_INL
#undef COVEY_DENSE_TILE_INL
#else
#define COVEY_DENSE_TILE_INL
#endif

#include <type_traits>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

/// A matrix in memory: the distances between its rows, and between the terms of a sum.
struct Strided {
  const float* first;
  Index row, step;
};

/// Part of a product, in registers. Six rows of two vectors use 15 of AVX2's 16.
template <int kRows, int kVectors>
class Tile {
 public:
  static constexpr int kHeight = kRows;

  HWY_INLINE Tile() {
    unrolled<kRows * kVectors>([&](auto i) HWY_ATTR { sums_[i] = zeros(); });
  }

  /// Adds the outer product of the column `a(row)` and the row that starts at `b`.
  template <class Column>
  HWY_INLINE void add(const Column& a, const float* b) {
    Vector right[kVectors];
    unrolled<kVectors>([&](auto v) HWY_ATTR { right[v] = hn::LoadU(kFloats, b + v * kLanes); });
    unrolled<kRows>([&](auto row) HWY_ATTR {
      const Vector left = hn::Set(kFloats, a(row));
      unrolled<kVectors>([&](auto v) HWY_ATTR {
        sums_[row * kVectors + v] = hn::MulAdd(left, right[v], sums_[row * kVectors + v]);
      });
    });
  }

  /// Adds `depth` terms of a b, where b's rows are `b_step` apart, and calls `meanwhile` for each.
  template <class Meanwhile>
  HWY_INLINE void add(Strided a, const float* b, Index b_step, Index depth,
                      const Meanwhile& meanwhile) {
    // Two pointers and one stride reach all six rows, which leaves the compiler nothing to spill.
    const float* upper = a.first;
    const float* lower = a.first + 3 * a.row;
    const float* end = b + depth * b_step;
    do {
      meanwhile();
      add([&](auto i) { return (i < 3 ? upper : lower)[i % 3 * a.row]; }, b);
      upper = stepped(upper, a.step);
      lower = stepped(lower, a.step);
      b = stepped(b, b_step);
    } while (b != end);
  }

  /// Calls `take(row, column, vector)` for all of it.
  template <class Take>
  HWY_INLINE void for_each(const Take& take) const {
    unrolled<kRows * kVectors>(
        [&](auto i) HWY_ATTR { take(i / kVectors, i % kVectors * kLanes, sums_[i]); });
  }

  /// For a matrix whose rows are `stride` apart and padded to whole vectors.
  HWY_INLINE void store(float* corner, Index stride) const {
    for_each_in(corner, stride,
                [](float* at, Vector value) HWY_ATTR { hn::StoreU(value, kFloats, at); });
  }

  HWY_INLINE void add_from(const float* corner, Index stride) {
    unrolled<kRows * kVectors>([&](auto i) HWY_ATTR {
      sums_[i] += hn::LoadU(kFloats, corner + i / kVectors * stride + i % kVectors * kLanes);
    });
  }

 private:
  template <class Take>
  HWY_INLINE void for_each_in(float* corner, Index stride, const Take& take) const {
    for_each([&](Index row, Index column, Vector value) HWY_ATTR {
      if (row > 0 && column == 0) corner = stepped(corner, stride);
      take(corner + column, value);
    });
  }

  Vector sums_[kRows * kVectors];
};

/// Covers `rows` of a panel of `columns`, at most `kVectors` wide, with calls of `visit(an empty
/// tile, its first row)`.
template <int kVectors = 2, class Visit>
HWY_INLINE HWY_FLATTEN void for_each_tile(Range rows, Index columns, const Visit& visit) {
  if constexpr (kVectors > 1) {
    if (columns <= kVectors / 2 * kLanes) return for_each_tile<kVectors / 2>(rows, columns, visit);
  }
  Index row = rows.begin;
  // Eight rows are better taken as four and four than as six and two.
  for (; rows.end - row >= 6 && rows.end - row != 8; row += 6) visit(Tile<6, kVectors>(), row);
  for (; rows.end - row >= 4; row += 4) visit(Tile<4, kVectors>(), row);
  for (; row < rows.end; ++row) visit(Tile<1, kVectors>(), row);
}

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
