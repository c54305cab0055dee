// Dense layers, backward. Both products are dy, which is small, times a matrix that runs along the
// inputs and is read just once, where it lies.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense_backward.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/sparse_product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// A tile is as wide as the registers allow, and a panel of that width fits the first-level cache.
constexpr int kVectors = kHasAvx512 ? 4 : 2;
constexpr Index kWidth = kVectors * kLanes;
constexpr Index kDepth = kHasAvx512 ? 128 : 256;

/// One sweep over all the panels of c, for a part of the sum.
struct Pass {
  Range steps;
  /// The cache lines of the second panel, in all the wide matrices. No processor foresees a walk
  /// down columns, so each panel asks for those of the next, one at a time amid its arithmetic.
  std::vector<const float*> lines;
};

std::vector<Pass> passes_of(const WideProduct& p) {
  std::vector<Pass> passes(divide_up(p.depth, kDepth));
  for (Index i = 0; Pass& pass : passes) {
    const auto list = [&](const float* matrix, Range rows) {
      for (Index row = rows.begin; matrix != nullptr && row < rows.end; ++row) {
        for (Index last = 2 * kWidth - 1; last >= kWidth; last -= kLine)
          pass.lines.push_back(matrix + row * p.columns + last);
      }
    };
    pass.steps = Range{0, p.depth}.part(i++, std::ssize(passes));
    list(p.b, pass.steps);
    list(p.c, {0, p.rows});
    if (pass.steps.end == p.depth) list(p.merge.gate, {0, p.rows});
  }
  return passes;
}

void multiply_panel(const WideProduct& product, const Pass& pass, Index column) {
  const auto [rows, depth, columns, a, b, c, whole_merge] = product;
  const Range steps = pass.steps;
  const Index width = std::min(kWidth, columns - column);
  const Merging merge{steps.begin == 0 ? whole_merge.addend : c,
                      steps.end == depth ? whole_merge.gate : nullptr};

  // Rows of b lie far apart and often in the same few cache sets, so the panel is copied.
  alignas(64) float panel[kDepth * kWidth];
  if (width < kWidth) std::fill_n(panel, steps.size() * kWidth, 0.0F);
  for (Index k = 0; k < steps.size(); ++k) {
    const float* from = b + (steps.begin + k) * columns + column;
    sweep({0, width}, [&](auto lanes) HWY_ATTR {
      Whole{lanes.at}.store(lanes.load(from), panel + k * kWidth);
    });
  }

  constexpr int kFraction = 20;  // bits, of a position among the lines
  const Index pace = ((std::ssize(pass.lines) - 1) << kFraction) / (rows * steps.size());
  for_each_tile<kVectors>({0, rows}, width, [&](auto tile, Index row) HWY_ATTR {
    const float* const* lines = pass.lines.data();
    Index position = row * steps.size() * pace;
    tile.add({a.first + row * a.row + steps.begin * a.step, a.row, a.step}, panel, kWidth,
             steps.size(),
             [&] { prefetch(lines[(position += tile.kHeight * pace) >> kFraction] + column); });
    tile.for_each([&](Index i, Index j, Vector value) HWY_ATTR {
      if (j >= width) return;
      const Index offset = (row + i) * columns;
      with_lanes(column + j, columns, [&](auto lanes) HWY_ATTR {
        lanes.store(merge(value, lanes, offset), c + offset);
      });
    });
  });
}

void multiply(const WideProduct& product, const std::vector<Pass>& passes, int threads,
              const Context& context) {
  context.parallel(divide_up(product.columns, kWidth), threads, [&](Range panels, int /*thread*/) {
    for (const Pass& pass : passes) {
      for (Index panel = panels.begin; panel < panels.end; ++panel)
        multiply_panel(product, pass, panel * kWidth);
    }
  });
}

/// Behind a ReLU, half of dy or more is zero. The choice rests on the values alone, so it repeats.
/// With AVX-512 the memory is not much faster than the arithmetic, and there is little to skip.
bool is_sparse(const Tensor& dy) {
  if (kHasAvx512) return false;
  Index nonzero = 0;
  sweep({0, dy.size}, [&](auto lanes) HWY_ATTR {
    nonzero += hn::CountTrue(kFloats, lanes.load(dy.data<float>()) != zeros());
  });
  return 3 * nonzero < 2 * dy.size;
}

Kernel dense_backward_data(const op::DenseBackwardData& o, Context& context) {
  const WideProduct product{.rows = o.shape.batch,
                            .depth = o.shape.out,
                            .columns = o.shape.in,
                            .a = {o.dy.data<float>(), o.shape.out, 1},
                            .b = o.weight.data<float>(),
                            .c = o.dx.data<float>(),
                            .merge = Merging::of(o.merge)};
  context.reserve(sparse::workspace_bytes(product));
  return [product, passes = passes_of(product), dy = o.dy, threads = threads_for(o.shape, context),
          &context] {
    if (is_sparse(dy)) {
      sparse::multiply(product, threads, context);
    } else {
      multiply(product, passes, threads, context);
    }
  };
}

/// The same product with a copied to `room` in row-major order, which tiles read much faster.
WideProduct with_rows_gathered(WideProduct p, float* room) {
  for (Index row = 0; row < p.rows; ++row) {
    for (Index k = 0; k < p.depth; ++k)
      room[row * p.depth + k] = p.a.first[row * p.a.row + k * p.a.step];
  }
  p.a = {room, p.depth, 1};
  return p;
}

void sum_bias_gradient(const op::DenseBackwardWeights& o) {
  sweep({0, o.shape.out}, [&](auto lanes) HWY_ATTR {
    Vector sum = zeros();
    for (Index n = 0; n < o.shape.batch; ++n)
      sum += lanes.load(o.dy.data<float>() + n * o.shape.out);
    lanes.store(sum, o.dbias.data<float>());
  });
}

Kernel dense_backward_weights(const op::DenseBackwardWeights& o, Context& context) {
  const WideProduct product{.rows = o.shape.out,
                            .depth = o.shape.batch,
                            .columns = o.shape.in,
                            .a = {o.dy.data<float>(), 1, o.shape.out},
                            .b = o.x.data<float>(),
                            .c = o.dweight.data<float>()};
  context.reserve(std::max(sparse::workspace_bytes(product), o.dy.bytes()));
  return [o, product, passes = passes_of(product), threads = threads_for(o.shape, context),
          &context] {
    if (is_sparse(o.dy)) {
      sparse::multiply(product, threads, context);
    } else {
      multiply(with_rows_gathered(product, context.workspace<float>()), passes, threads, context);
    }
    if (o.dbias) sum_bias_gradient(o);
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::DenseBackwardData, dense_backward_data)
COVEY_DISPATCH(op::DenseBackwardWeights, dense_backward_weights)

}  // namespace covey::cpu
#endif
