// Dense layers, backward. Both products are dy, which is small, times a matrix that runs along the
// inputs and is read just once, where it lies.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense_backward.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/sparse_product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

constexpr Index kPanelDepth = 256;  ///< so that a panel takes half of the first-level cache

/// One panel of c, for the part of the sum in `steps`.
void multiply_panel(const WideProduct& product, Index column, Range steps) {
  const auto [rows, depth, columns, a, b, c, whole_merge] = product;
  const Index width = std::min(kPanel, columns - column);
  const Merging merge{steps.begin == 0 ? whole_merge.addend : c,
                      steps.end == depth ? whole_merge.gate : nullptr};

  // Rows of b lie far apart and often in the same few cache sets, so the panel is copied.
  alignas(64) float panel[kPanelDepth * kPanel];
  for (Index k = 0; k < steps.size(); ++k) {
    const float* from = b + (steps.begin + k) * columns + column;
    sweep({0, width}, [&](auto lanes) HWY_ATTR {
      Whole{lanes.at}.store(lanes.load(from), panel + k * kPanel);
    });
  }

  // No processor foresees this walk down columns, so each tile asks for some of the next panel.
  const Index ahead = divide_up(steps.size(), std::max<Index>(1, rows / 6));
  Index asked = steps.begin;
  for_each_tile({0, rows}, width, [&](auto tile, Index row) HWY_ATTR {
    for (const Index end = std::min(steps.end, asked + ahead); asked < end; ++asked) {
      for (Index i = kLine; i <= kPanel; i += kLine)
        prefetch(b + asked * columns + column + kPanel + i - 1);
    }
    tile.add({a.first + row * a.row + steps.begin * a.step, a.row, a.step}, panel, kPanel,
             steps.size());
    tile.for_each([&](Index i, Index j, Vector value) HWY_ATTR {
      const Index offset = (row + i) * columns;
      with_lanes(column + j, columns, [&](auto lanes) HWY_ATTR {
        lanes.store(merge(value, lanes, offset), c + offset);
      });
      if (j % kLine != 0) return;
      const Index later = offset + column + j + kPanel + kLine - 1;
      prefetch(c + later);
      if (merge.gate != nullptr) prefetch(merge.gate + later);
    });
  });
}

void multiply(const WideProduct& product, int threads, const Context& context) {
  const Index passes = divide_up(product.depth, kPanelDepth);
  context.parallel(divide_up(product.columns, kPanel), threads, [&](Range panels, int /*thread*/) {
    for (Index pass = 0; pass < passes; ++pass) {
      for (Index panel = panels.begin; panel < panels.end; ++panel) {
        multiply_panel(product, panel * kPanel, Range{0, product.depth}.part(pass, passes));
      }
    }
  });
}

/// Behind a ReLU, half of dy or more is zero. The choice rests on the values alone, so it repeats.
bool is_sparse(const Tensor& dy) {
  Index nonzero = 0;
  sweep({0, dy.size}, [&](auto lanes) HWY_ATTR {
    nonzero += hn::CountTrue(kFloats, lanes.load(dy.data<float>()) != zeros());
  });
  return 3 * nonzero < 2 * dy.size;
}

int threads_for(const op::Product& shape, const Context& context) {
  return context.threads_for(shape.batch * shape.in * shape.out / 16);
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
  return [product, dy = o.dy, threads = threads_for(o.shape, context), &context] {
    (is_sparse(dy) ? sparse::multiply : multiply)(product, threads, context);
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
  return [o, product, threads = threads_for(o.shape, context), &context] {
    if (is_sparse(o.dy)) {
      sparse::multiply(product, threads, context);
    } else {
      multiply(with_rows_gathered(product, context.workspace<float>()), threads, context);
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
