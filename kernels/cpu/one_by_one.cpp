// A 1x1 convolution and the gradient of its input, each of which is one product with a row for
// each pixel.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/one_by_one.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

struct PixelProduct {
  static constexpr int kVectors = kHasAvx512 ? 4 : 2;
  static constexpr Index kWidth = kVectors * kLanes;

  Index pixels, depth, columns;
  const float* x;
  Strided weights;  ///< with a row for each column
  const float* bias;
  Merging merge;
  bool relu;
  float* y;

  Index panels() const { return divide_up(columns, kWidth); }
  /// A panel of weights has a row for each term and one for the bias.
  Index panel_size() const { return (depth + 1) * kWidth; }
  /// So many pixels stay in the second-level cache for all the panels.
  Index block() const {
    return std::clamp<Index>((1 << 15) / std::max(depth, columns / 2) / 6, 8, 32) * 6;
  }

  void pack(Index panel, float* to) const {
    const Index first = panel * kWidth, width = std::min(kWidth, columns - first);
    const float* from = weights.first + first * weights.row;
    for (Index k = 0; k < depth; ++k, from += weights.step, to += kWidth) {
      if (weights.row == 1 && width == kWidth) {
        unrolled<kVectors>(
            [&](auto v) HWY_ATTR { Whole{v * kLanes}.store(Whole{v * kLanes}.load(from), to); });
        continue;
      }
      for (Index i = 0; i < kWidth; ++i) to[i] = i < width ? from[i * weights.row] : 0;
    }
    for (Index i = 0; i < kWidth; ++i) to[i] = i < width && bias != nullptr ? bias[first + i] : 0;
  }

  HWY_NOINLINE void multiply(Range rows, const float* packed) const {
    const PixelProduct p = *this;  // or each store would force the members to be loaded again
    const Index calls = panels() * divide_up(rows.size(), 6);
    Lookahead input(x, pixels * depth);
    input.aim({rows.end * depth, (rows.end + rows.size()) * depth}, calls);
    std::array outputs{Lookahead(y, pixels * columns), Lookahead(merge.addend, pixels * columns),
                       Lookahead(merge.gate, pixels * columns)};
    for (Lookahead& output : outputs)
      output.aim({rows.end * columns, (rows.end + rows.size()) * columns}, calls);
    for (Index column = 0; column < p.columns; column += kWidth, packed += p.panel_size()) {
      for_each_tile<kVectors>(rows, p.columns - column, [&](auto tile, Index row) HWY_ATTR {
        input.advance();
        for (Lookahead& output : outputs) output.advance();
        tile.add({p.x + row * p.depth, p.depth, 1}, packed, kWidth, p.depth);
        tile.for_each([&](Index i, Index j, Vector sum) HWY_ATTR {
          if (column + j >= p.columns) return;
          const Index offset = (row + i) * p.columns;
          with_lanes(column + j, p.columns, [&](auto lanes) HWY_ATTR {
            const Vector value = sum + Whole{j}.load(packed + p.depth * kWidth);
            lanes.store(p.relu ? rectified(value) : p.merge(value, lanes, offset), p.y + offset);
          });
        });
      });
    }
  }
};

Kernel kernel_of(const PixelProduct& p, Context& context) {
  context.reserve(p.panels() * p.panel_size() * sizeof(float));
  const int threads = static_cast<int>(std::min<Index>(context.threads(), divide_up(p.pixels, 6)));
  return [=, &context] {
    auto* packed = context.workspace<float>();
    context.parallel(p.panels(), context.threads_for(p.panels() * p.panel_size()),
                     [&](Range panels, int) {
                       for (Index i = panels.begin; i < panels.end; ++i)
                         p.pack(i, packed + i * p.panel_size());
                     });
    context.parallel(p.pixels, threads, [&](Range part, int) {
      for (Index begin = part.begin; begin < part.end; begin += p.block())
        p.multiply({begin, std::min(part.end, begin + p.block())}, packed);
    });
  };
}

Kernel one_by_one_forward(const op::Conv& o, Context& context) {
  const op::Sliding& s = o.shape;
  return kernel_of({.pixels = s.batch * s.in.pixels(),
                    .depth = s.in.channels,
                    .columns = s.out.channels,
                    .x = o.x.data<float>(),
                    .weights = {o.weight.data<float>(), s.in.channels, 1},
                    .bias = o.bias.data<float>(),
                    .relu = o.relu,
                    .y = o.y.data<float>()},
                   context);
}

Kernel one_by_one_backward_data(const op::ConvBackwardData& o, Context& context) {
  const op::Sliding& s = o.shape;
  return kernel_of({.pixels = s.batch * s.in.pixels(),
                    .depth = s.out.channels,
                    .columns = s.in.channels,
                    .x = o.dy.data<float>(),
                    .weights = {o.weight.data<float>(), 1, s.in.channels},
                    .merge = Merging::of(o.merge),
                    .y = o.dx.data<float>()},
                   context);
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(as_one_product, op::Conv, one_by_one_forward)
COVEY_DISPATCH_AS(as_one_product, op::ConvBackwardData, one_by_one_backward_data)

}  // namespace covey::cpu
#endif
