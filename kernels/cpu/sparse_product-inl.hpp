// A matrix product that skips the zeros of its left factor, compiled once per instruction set.
// Every multiplication then needs a load of its own, so it pays only where many are skipped.
#if defined(COVEY_SPARSE_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_SPARSE_PRODUCT_INL
#undef COVEY_SPARSE_PRODUCT_INL
#else
#define COVEY_SPARSE_PRODUCT_INL
#endif

#include "kernels/cpu/dense_tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

/// c = a b, where a is small, and b and c are wide and row-major.
struct WideProduct {
  Index rows, depth, columns;
  Strided a;
  const float* b;
  float* c;
};

namespace sparse {

/// b is taken in blocks that fill three quarters of the first-level cache.
inline constexpr int kBlockVectors = kLanes < 16 ? 12 : 8;
inline constexpr Index kBlockWidth = kBlockVectors * kLanes;
inline constexpr Index kBlockDepth = 6144 / kBlockWidth;

inline Index passes_of(const WideProduct& p) { return divide_up(p.depth, kBlockDepth); }
inline Range steps_of(const WideProduct& p, Index pass) {
  return Range{0, p.depth}.part(pass, passes_of(p));
}

/// An element of a, and where the row that it multiplies starts in a block of b.
struct Term {
  float factor;
  std::int32_t offset;
};

/// The nonzero elements of one row of a, in one pass.
struct Terms {
  Index count;
  Term all[kBlockDepth];

  void list(const WideProduct& p, Index row, Range steps) {
    Index kept = 0;
    for (Index k = 0; k < steps.size(); ++k) {
      const float factor = p.a.first[row * p.a.row + (steps.begin + k) * p.a.step];
      all[kept] = {factor, static_cast<std::int32_t>(k * kBlockWidth)};
      kept += factor != 0 ? 1 : 0;
    }
    count = kept;
  }
};

/// Calls `visit(i, lanes)` for each vector of `width` floats, which `kVectors` vectors cover.
template <int kVectors, class Visit>
HWY_INLINE void across(Index width, const Visit& visit) {
  if constexpr (kVectors == kBlockVectors) {
    unrolled<kVectors>([&](auto i) HWY_ATTR { visit(i, Whole{i * kLanes}); });
  } else {
    unrolled<kVectors>([&](auto i) HWY_ATTR {
      if (i * kLanes < width) with_lanes(i * kLanes, width, [&](auto l) HWY_ATTR { visit(i, l); });
    });
  }
}

HWY_INLINE void prefetch_block_row(const float* first) {
  unrolled<kBlockWidth / kLine>([&](auto i) { prefetch(first + (i + 1) * kLine - 1); });
}

/// Adds one pass's part of the sum to `width` columns of c.
template <int kVectors>
HWY_NOINLINE void multiply_block(const WideProduct p, const Terms* terms, Index pass, Index column,
                                 Index width) {
  const Range steps = steps_of(p, pass);
  const bool is_last = steps.end == p.depth;

  // Rows of b lie far apart and often in the same few cache sets, so the block is copied.
  alignas(64) float block[kBlockDepth * kBlockWidth];
  for (Index k = 0; k < steps.size(); ++k) {
    const float* from = p.b + (steps.begin + k) * p.columns + column;
    float* to = block + k * kBlockWidth;
    if (width < kVectors * kLanes) std::fill_n(to, kVectors * kLanes, 0.0F);
    across<kVectors>(width, [&](auto /*i*/, auto lanes)
                                HWY_ATTR { Whole{lanes.at}.store(lanes.load(from), to); });
  }

  // No processor foresees this walk down columns, so each row asks for some of what comes next.
  Range next = steps_of(p, is_last ? 0 : pass + 1);
  const float* next_b = p.b + column + (is_last ? kBlockWidth : 0);
  const Index ahead = divide_up(next.size(), p.rows);
  const Index spread = std::max<Index>(1, p.rows / next.size());
  for (Index row = 0, due = 0; row < p.rows; ++row) {
    const Index offset = row * p.columns + column;
    if (row == due) {
      due += spread;
      for (const Index end = std::min(next.end, next.begin + ahead); next.begin < end; ++next.begin)
        prefetch_block_row(next_b + next.begin * p.columns);
    }
    if (is_last) prefetch_block_row(p.c + offset + kBlockWidth);

    Vector sums[kVectors];
    unrolled<kVectors>([&](auto i) HWY_ATTR { sums[i] = zeros(); });
    for (const Term& term : std::span(terms[row].all, terms[row].count)) {
      const Vector factor = hn::Set(kFloats, term.factor);
      const float* b = stepped(+block, term.offset);
      unrolled<kVectors>([&](auto i) HWY_ATTR {
        sums[i] = hn::MulAdd(factor, hn::Load(kFloats, b + i * kLanes), sums[i]);
      });
    }
    across<kVectors>(width, [&](auto i, auto lanes) HWY_ATTR {
      lanes.store(pass > 0 ? sums[i] + lanes.load(p.c + offset) : sums[i], p.c + offset);
    });
  }
}

inline std::size_t workspace_bytes(const WideProduct& p) {
  return passes_of(p) * p.rows * sizeof(Terms);
}

inline void multiply(const WideProduct& p, int threads, const Context& context) {
  constexpr int kNarrow = 4;  // vectors at a time, of the columns that fill no block
  auto* terms = context.workspace<Terms>();
  context.parallel(passes_of(p) * p.rows, threads, [&](Range some, int /*thread*/) {
    for (Index i = some.begin; i < some.end; ++i)
      terms[i].list(p, i % p.rows, steps_of(p, i / p.rows));
  });
  context.parallel(divide_up(p.columns, kBlockWidth), threads, [&](Range blocks, int /*thread*/) {
    const Index end = std::min(p.columns, blocks.end * kBlockWidth);
    for (Index column = blocks.begin * kBlockWidth, width = 0; column < end; column += width) {
      const bool is_whole = end - column >= kBlockWidth;
      const auto add_pass = is_whole ? multiply_block<kBlockVectors> : multiply_block<kNarrow>;
      width = is_whole ? kBlockWidth : std::min(end - column, kNarrow * kLanes);
      for (Index pass = 0; pass < passes_of(p); ++pass)
        add_pass(p, terms + pass * p.rows, pass, column, width);
    }
  });
}

}  // namespace sparse
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
