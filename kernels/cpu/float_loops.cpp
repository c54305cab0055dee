#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/float_loops.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "kernels/cpu/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

struct Broadcasts {
  static HWY_INLINE Vector left(const float* a) { return hn::Set(kFloats, *a); }
  static HWY_INLINE Vector added(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};

struct Lanewise : Broadcasts {
  static HWY_INLINE Vector left(const float* a) { return hn::LoadU(kFloats, a); }
};

void multiply_lanes(const Product& p, Lookahead& ahead) {
  for (Index column = 0; column < p.width; column += kLanes)
    multiply_panel<Lanewise, 9, 1>(p, {p.a + column, p.b.first + column, p.c + column}, ahead);
}

HWY_INLINE Vector twins_at(const float* first) {
  std::uint64_t both = 0;
  std::memcpy(&both, first, sizeof both);
  return hn::BitCast(kFloats, hn::Set(hn::Repartition<std::uint64_t, Floats>(), both));
}

/// With one vector of columns, each multiplication would need a load of its own. So twins are
/// broadcast together, and each meets half of the columns in every other lane of two vectors.
template <bool kOfRows>
HWY_NOINLINE HWY_FLATTEN void multiply_twins(const Product& p, const Corners& at,
                                             Lookahead& ahead) {
  constexpr int kTwins = kHasAvx512 ? 8 : 4, kRowsEach = kOfRows ? 2 : 1;

  for (Index row = 0; row < p.height; row += kTwins * kRowsEach) {
    const float* a[kTwins];
    unrolled<kTwins>([&](auto i) { a[i] = stepped(at.a, p.rows[row + i * kRowsEach]); });
    Vector low[kTwins], high[kTwins];
    unrolled<kTwins>([&](auto i) HWY_ATTR { low[i] = high[i] = zeros(); });
    const Index second = kOfRows ? 0 : p.b.pitch;
    for_each_term<3 - kRowsEach, 32>(p, at.b, ahead, [&](Index term, const float* b) HWY_ATTR {
      const Vector one = Whole{0}.load(b), other = Whole{second}.load(b);
      const Vector lower = hn::InterleaveWholeLower(kFloats, one, other);
      const Vector upper = hn::InterleaveWholeUpper(kFloats, one, other);
      unrolled<kTwins>([&](auto i) HWY_ATTR {
        const Vector left = twins_at(a[i] + term);
        low[i] = hn::MulAdd(left, lower, low[i]);
        high[i] = hn::MulAdd(left, upper, high[i]);
      });
    });
    Vector sums[kTwins * kRowsEach];
    unrolled<kTwins>([&](auto i) HWY_ATTR {
      const Vector even = hn::ConcatEven(kFloats, high[i], low[i]);
      const Vector odd = hn::ConcatOdd(kFloats, high[i], low[i]);
      sums[i * kRowsEach] = kOfRows ? even : even + odd;
      if constexpr (kOfRows) sums[2 * i + 1] = odd;
    });
    write_tile<kTwins * kRowsEach, 1>(sums, p, row, at.c);
  }
}

/// The same for 16 terms that all lie together, whose columns then fit the registers.
HWY_NOINLINE HWY_FLATTEN void multiply_sixteen(const Product& p, const Corners& at,
                                               Lookahead& ahead) {
  constexpr int kTwins = 8, kRows = 4;
  Vector lower[kTwins], upper[kTwins];
  unrolled<kTwins>([&](auto k) HWY_ATTR {
    const Vector one = Whole{2 * k * p.b.pitch}.load(at.b),
                 other = Whole{(2 * k + 1) * p.b.pitch}.load(at.b);
    lower[k] = hn::InterleaveWholeLower(kFloats, one, other);
    upper[k] = hn::InterleaveWholeUpper(kFloats, one, other);
  });
  const float* const a = at.a + p.terms[0];
  for (Index row = 0; row < p.height; row += kRows) {
    if (row % (2 * kRows) == 0) ahead.advance();
    Vector sums[kRows];
    unrolled<kRows>([&](auto i) HWY_ATTR {
      const float* const terms = stepped(a, p.rows[row + i]);
      Vector low = zeros(), high = zeros();
      unrolled<kTwins>([&](auto k) HWY_ATTR {
        const Vector left = twins_at(terms + 2 * k);
        low = hn::MulAdd(left, lower[k], low);
        high = hn::MulAdd(left, upper[k], high);
      });
      sums[i] = hn::ConcatEven(kFloats, high, low) + hn::ConcatOdd(kFloats, high, low);
    });
    write_tile<kRows, 1>(sums, p, row, at.c);
  }
}

/// Of 16 terms, in one vector.
HWY_INLINE bool are_neighbours(const std::int32_t* terms) {
  constexpr hn::CappedTag<std::int32_t, 16> kAll;
  return hn::AllTrue(kAll, hn::LoadU(kAll, terms) == hn::Iota(kAll, terms[0]));
}

void multiply_narrow(const Product& p, const Corners& at, Lookahead& ahead) {
  if (kHasAvx512 && p.twins == Product::Twins::terms && p.depth == 16 && are_neighbours(p.terms))
    return multiply_sixteen(p, at, ahead);
  if (p.twins == Product::Twins::terms) return multiply_twins<false>(p, at, ahead);
  if (p.twins == Product::Twins::rows) return multiply_twins<true>(p, at, ahead);
  multiply_panel<Broadcasts, 8, 1>(p, at, ahead);
}

template <bool kAdds>
void copy(ConstRows from, Rows to, Size size) {
  if (from.pitch == size.width && to.pitch == size.width) size = {1, size.rows * size.width};
  for (Index row = 0; row < size.rows; ++row, from.first += from.pitch, to.first += to.pitch) {
    sweep({0, size.width}, [&](auto lanes) HWY_ATTR {
      const Vector value = lanes.load(from.first);
      lanes.store(kAdds ? lanes.load(to.first) + value : value, to.first);
    });
  }
}

/// Of a square of vectors. Each round interleaves its upper half with its lower one.
template <int kRound = 1>
HWY_INLINE void transpose_square(Vector (&square)[kLanes]) {
  Vector next[kLanes];
  unrolled<kLanes / 2>([&](auto i) HWY_ATTR {
    next[2 * i] = hn::InterleaveWholeLower(kFloats, square[i], square[i + kLanes / 2]);
    next[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, square[i], square[i + kLanes / 2]);
  });
  unrolled<kLanes>([&](auto i) HWY_ATTR { square[i] = next[i]; });
  if constexpr (2 * kRound < kLanes) transpose_square<2 * kRound>(square);
}

HWY_NOINLINE HWY_FLATTEN void transpose_whole(ConstRows from, Rows to) {
  Vector square[kLanes];
  unrolled<kLanes>([&](auto i) HWY_ATTR {
    square[i] = Whole{0}.load(std::exchange(from.first, stepped(from.first, from.pitch)));
  });
  transpose_square(square);
  unrolled<kLanes>([&](auto i) HWY_ATTR {
    Whole{0}.store(square[i], std::exchange(to.first, stepped(to.first, to.pitch)));
  });
}

void transpose(ConstRows from, Rows to, Size size) {
  alignas(64) float edge[kLanes * kLanes] = {};
  const Rows square{edge, kLanes};
  for (Index row = 0; row < size.rows; row += kLanes) {
    for (Index column = 0; column < size.width; column += kLanes) {
      const Size part{std::min(kLanes, size.rows - row), std::min(kLanes, size.width - column)};
      if (part.rows == kLanes && part.width == kLanes) {
        transpose_whole(from.from(row, column), to.from(column, row));
        continue;
      }
      copy<false>(from.from(row, column), square, part);
      transpose_whole(square, square);
      copy<false>(square, to.from(column, row), {part.width, part.rows});
    }
  }
}

FloatLoops all_loops() {
  return {kPanel,   multiply<Broadcasts, multiply_narrow>, multiply_lanes, copy<false>, copy<true>,
          transpose};
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

FloatLoops float_loops() {
  HWY_EXPORT_T(versions, all_loops);
  return HWY_DYNAMIC_DISPATCH_T(versions)();
}

}  // namespace covey::cpu
#endif
