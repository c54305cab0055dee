// A Product as tiles of sums that stay in registers, compiled once per instruction set.
#if defined(COVEY_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_TILES_INL
#undef COVEY_TILES_INL
#else
#define COVEY_TILES_INL
#endif

#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

/// Six rows of so many vectors leave just enough registers for the factors.
inline constexpr int kPanelVectors = kHasAvx512 ? 4 : 2;
inline constexpr Index kPanel = kPanelVectors * kLanes;

/// Where the factors and the result of one panel begin.
struct Corners {
  const float *a, *b;
  float* c;
};

/// Calls `add(the term's offset in a, its row of b)` for every `kAtOnce`th term, and now and then
/// lets the lookahead advance.
template <int kAtOnce, Index kBetweenLooks, class Add>
HWY_INLINE void for_each_term(const Product& p, const float* b, Lookahead& ahead, const Add& add) {
  const Index b_step = kAtOnce * p.b.pitch;
  for (const std::int32_t *term = p.terms, *end = term + p.depth; term < end;) {
    ahead.advance();
    const std::int32_t* const pause = term + std::min(end - term, kAtOnce * kBetweenLooks);
    do {
      add(Index{*term}, b);
      b = stepped(b, b_step);
    } while ((term += kAtOnce) != pause);
  }
}

/// A padded table has its last row several times. So all is read before any is written, and that
/// row's own sums are written last.
template <int kRows, int kVectors>
HWY_INLINE void write_tile(Vector (&sums)[kRows * kVectors], const Product& p, Index row,
                           float* c) {
  const std::int32_t* const places = p.places + row;
  if (p.adds) {
    unrolled<kRows * kVectors>([&](auto i) HWY_ATTR {
      sums[i] += Whole{i % kVectors * kLanes}.load(c + places[i / kVectors]);
    });
  }
  unrolled<kRows>([&](auto back) HWY_ATTR {
    constexpr int kRow = kRows - 1 - back;
    float* const to = c + places[kRow];
    unrolled<kVectors>([&](auto v)
                           HWY_ATTR { Whole{v * kLanes}.store(sums[kRow * kVectors + v], to); });
  });
}

/// The rows from `row` on of a product with one panel. `Terms` has `left`, which loads a factor
/// from a, and `added`, which multiplies and adds.
template <class Terms, int kRows, int kVectors>
HWY_INLINE HWY_FLATTEN void multiply_tile(const Product& p, const Corners& at, Index row,
                                          Lookahead& ahead) {
  const float* a[kRows];
  unrolled<kRows>([&](auto i) { a[i] = stepped(at.a, p.rows[row + i]); });
  Vector sums[kRows * kVectors];
  unrolled<kRows * kVectors>([&](auto i) HWY_ATTR { sums[i] = zeros(); });
  constexpr Index kBetweenLooks = kRows * kVectors > 16 ? 16 : 32;
  for_each_term<1, kBetweenLooks>(p, at.b, ahead, [&](Index term, const float* b) HWY_ATTR {
    Vector right[kVectors];
    unrolled<kVectors>([&](auto v) HWY_ATTR { right[v] = Whole{v * kLanes}.load(b); });
    unrolled<kRows>([&](auto i) HWY_ATTR {
      const Vector left = Terms::left(a[i] + term);
      unrolled<kVectors>([&](auto v) HWY_ATTR {
        sums[i * kVectors + v] = Terms::added(left, right[v], sums[i * kVectors + v]);
      });
    });
  });
  write_tile<kRows, kVectors>(sums, p, row, at.c);
}

template <class Terms, int kRows, int kVectors>
HWY_NOINLINE void multiply_panel(const Product& p, const Corners& at, Lookahead& ahead) {
  constexpr int kFewRows = 4;
  Index row = 0;
  // Eight rows are better taken as four and four than as six and two.
  const auto few_are_left = [&] {
    const Index left = p.height - row;
    return left <= (left > kRows ? 2 * kFewRows : kFewRows);
  };
  for (; !few_are_left(); row += kRows) multiply_tile<Terms, kRows, kVectors>(p, at, row, ahead);
  for (; row < p.height; row += kFewRows)
    multiply_tile<Terms, kFewRows, kVectors>(p, at, row, ahead);
}

/// `kNarrow` takes a last panel of one vector.
template <class Terms, auto kNarrow = multiply_panel<Terms, 8, 1>>
void multiply(const Product& p, Lookahead& ahead) {
  Corners at{p.a, p.b.first, p.c};
  for (Index left = p.width; left > 0; left -= kPanel, at.c += kPanel) {
    if (left <= kLanes) {
      kNarrow(p, at, ahead);
    } else if constexpr (!kHasAvx512) {
      multiply_panel<Terms, 6, 2>(p, at, ahead);
    } else if (left <= 2 * kLanes) {
      multiply_panel<Terms, 8, 2>(p, at, ahead);
    } else if (left <= 3 * kLanes) {
      multiply_panel<Terms, 8, 3>(p, at, ahead);
    } else {
      multiply_panel<Terms, 6, 4>(p, at, ahead);
    }
    at.b += p.panel_step != 0 ? p.panel_step : kPanel;
  }
}

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
