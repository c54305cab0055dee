// Products of many small matrices, as in attention. Each sum goes in the order of its terms.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/matmul.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.hpp"
#include "kernels/portable/matmul.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

using portable::MatrixSteps;

/// The tile of y that stays in registers.
constexpr Index kRows = 6;
constexpr Index kVectors = kHasAvx512 ? 4 : 2;
constexpr Index kColumns = kVectors * kLanes;

/// Copies `width` columns of b into rows of kColumns, and fills those up with zeros.
void pack(const float* b, MatrixSteps steps, Index depth, Index width, float* panel) {
  if (width < kColumns) std::fill_n(panel, depth * kColumns, 0.0F);
  for (Index k = 0; k < depth; ++k) {
    for (Index c = 0; c < width; ++c) panel[k * kColumns + c] = b[k * steps.row + c * steps.column];
  }
}

struct Tile {
  const float* a;
  MatrixSteps steps;
  const float* panel;
  Index depth, height, width, stride;
  float* y;
};

template <int kUsed>
HWY_NOINLINE void multiply(const Tile t) {
  const float* rows[kRows];
  for (Index r = 0; r < kRows; ++r) rows[r] = t.a + std::min(r, t.height - 1) * t.steps.row;
  Vector sums[kRows * kUsed];
  unrolled<kRows * kUsed>([&](auto i) HWY_ATTR { sums[i] = zeros(); });
  for (Index k = 0; k < t.depth; ++k) {
    unrolled<kRows * kUsed>([&](auto i) HWY_ATTR {
      const Vector b = hn::LoadU(kFloats, t.panel + k * kColumns + i % kUsed * kLanes);
      sums[i] = hn::MulAdd(hn::Set(kFloats, rows[i / kUsed][k * t.steps.column]), b, sums[i]);
    });
  }
  unrolled<kRows * kUsed>([&](auto i) HWY_ATTR {
    const Index row = i / kUsed, column = i % kUsed * kLanes;
    if (row >= t.height || column >= t.width) return;
    with_lanes(column, t.width,
               [&](auto lanes) HWY_ATTR { lanes.store(sums[i], t.y + row * t.stride); });
  });
}

/// One strip of columns of one product.
void multiply_strip(const op::MatMul& o, Index matrix, Index column, float* panel) {
  const MatrixSteps a = MatrixSteps::of(o.a, o.rows, o.depth),
                    b = MatrixSteps::of(o.b, o.depth, o.columns);
  const Index width = std::min(kColumns, o.columns - column);
  pack(o.b.tensor.data<float>() + matrix * b.matrix + column * b.column, b, o.depth, width, panel);
  auto loop = multiply<kVectors>;
  if (width <= 2 * kLanes) loop = width <= kLanes ? multiply<1> : multiply<2>;
  for (Index row = 0; row < o.rows; row += kRows) {
    loop({o.a.tensor.data<float>() + matrix * a.matrix + row * a.row, a, panel, o.depth,
          std::min(kRows, o.rows - row), width, o.columns,
          o.y.data<float>() + (matrix * o.rows + row) * o.columns + column});
  }
}

Kernel matmul(const op::MatMul& o, Context& context) {
  const int threads = context.threads_for(o.y.size * o.depth / 16);
  const Index strips = divide_up(o.columns, kColumns);
  context.reserve(threads * o.depth * kColumns * sizeof(float));
  return [=, &context] {
    context.parallel(o.count * strips, threads, [&](Range part, int thread) {
      float* panel = context.workspace<float>() + thread * o.depth * kColumns;
      for (Index i = part.begin; i < part.end; ++i)
        multiply_strip(o, i / strips, i % strips * kColumns, panel);
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::MatMul, matmul)

}  // namespace covey::cpu
#endif
