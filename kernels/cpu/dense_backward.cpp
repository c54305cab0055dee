// Dense layers, backward. Both products are dy, which is small, times a matrix that runs along the
// inputs and is read just once, where it lies.
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense_backward.cpp"
#include <hwy/foreach_target.h>

#include "base/parts.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/sparse_product-inl.hpp"
#include "kernels/in_parts.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// A tile is as wide as the registers allow, and a panel of that width fits the first-level cache.
constexpr int kVectors = kHasAvx512 ? 4 : 2;
constexpr Index kWidth = kVectors * kLanes;
constexpr Index kDepth = kHasAvx512 ? 128 : 256;
constexpr int kFraction = 20;  // bits, of a position among the lines of a Pass

/// One sweep over all the panels of c, for a part of the sum.
struct Pass {
  Range steps;
  /// The cache lines of the second panel, in all the wide matrices. No processor foresees a walk
  /// down columns, so each panel asks for those of the next, one at a time amid its arithmetic.
  std::vector<const float*> lines;

  /// How far a position among the lines moves with each term of each row.
  Index pace(Index rows) const {
    return ((std::ssize(lines) - 1) << kFraction) / (rows * steps.size());
  }
};

std::vector<Pass> passes_of(const WideProduct& p, Index depth = kDepth) {
  std::vector<Pass> passes(divide_up(p.depth, depth));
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
  }
  return passes;
}

void multiply_panel(const WideProduct& product, const Pass& pass, Index column) {
  const auto [rows, depth, columns, a, b, c] = product;
  const Range steps = pass.steps;
  const Index width = std::min(kWidth, columns - column);

  // Rows of b lie far apart and often in the same few cache sets, so the panel is copied.
  alignas(64) float panel[kDepth * kWidth];
  if (width < kWidth) std::fill_n(panel, steps.size() * kWidth, 0.0F);
  for (Index k = 0; k < steps.size(); ++k) {
    const float* from = b + (steps.begin + k) * columns + column;
    sweep({0, width}, [&](auto lanes) HWY_ATTR {
      Whole{lanes.at}.store(lanes.load(from), panel + k * kWidth);
    });
  }

  const Index pace = pass.pace(rows);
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
        lanes.store(steps.begin > 0 ? value + lanes.load(c + offset) : value, c + offset);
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

Kernel data_gradient(const op::DenseBackwardData& o, Index depth, Context& context) {
  const WideProduct product{.rows = o.shape.batch,
                            .depth = o.shape.out,
                            .columns = o.shape.in,
                            .a = {o.dy.plain().data<float>(), o.shape.out, 1},
                            .b = o.weight.data<float>(),
                            .c = o.dx.plain().data<float>()};
  context.reserve(sparse::workspace_bytes(product));
  return [product, passes = passes_of(product, depth), dy = o.dy.plain(),
          threads = threads_for(o.shape, context), &context] {
    if (is_sparse(dy)) {
      sparse::multiply(product, threads, context);
    } else {
      multiply(product, passes, threads, context);
    }
  };
}

Kernel dense_backward_data(const op::DenseBackwardData& o, Context& context) {
  return data_gradient(o, kDepth, context);
}

/// With passes of the same depth, skipping zeros changes no bit.
Kernel dense_backward_data_at_once(const op::DenseBackwardData& o, Context& context) {
  return data_gradient(o, kHasAvx512 ? kDepth : sparse::kBlockDepth, context);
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

void sum_bias_gradient(const op::DenseBackwardWeights& o, Range samples, float* dbias) {
  sweep({0, o.shape.out}, [&](auto lanes) HWY_ATTR {
    Vector sum = zeros();
    for (Index n = samples.begin; n < samples.end; ++n)
      sum += lanes.load(o.dy.plain().data<float>() + n * o.shape.out);
    lanes.store(sum, dbias);
  });
}

WideProduct product_of(const op::DenseBackwardWeights& o) {
  return {.rows = o.shape.out,
          .depth = o.shape.batch,
          .columns = o.shape.in,
          .a = {o.dy.plain().data<float>(), 1, o.shape.out},
          .b = o.x.plain().data<float>(),
          .c = o.dweight.data<float>()};
}

Kernel dense_backward_weights(const op::DenseBackwardWeights& o, Context& context) {
  const WideProduct product = product_of(o);
  context.reserve(std::max(sparse::workspace_bytes(product), o.dy.plain().bytes()));
  return [o, product, passes = passes_of(product), threads = threads_for(o.shape, context),
          &context] {
    if (is_sparse(o.dy.plain())) {
      sparse::multiply(product, threads, context);
    } else {
      multiply(with_rows_gathered(product, context.workspace<float>()), passes, threads, context);
    }
    if (o.dbias) sum_bias_gradient(o, {0, o.shape.batch}, o.dbias.data<float>());
  };
}

/// Makes the additions of the parts tile by tile, so that only the total goes to memory. `panel`
/// has room for a copy of these columns of b.
HWY_NOINLINE void multiply_panel_in_parts(const WideProduct p, const Pass& pass,
                                          std::span<const Range> parts, Index column,
                                          float* panel) {
  const Index width = std::min(kWidth, p.columns - column);
  if (width < kWidth) std::fill_n(panel, p.depth * kWidth, 0.0F);
  for (Index k = 0; k < p.depth; ++k) {
    const float* from = p.b + k * p.columns + column;
    sweep({0, width}, [&](auto lanes) HWY_ATTR {
      Whole{lanes.at}.store(lanes.load(from), panel + k * kWidth);
    });
  }

  constexpr int kMostLevels = 32;
  alignas(64) float waiting[kMostLevels][6 * kWidth];  // the sums of branches that lack a partner
  const Index pace = pass.pace(p.rows);
  for_each_tile<kVectors>({0, p.rows}, width, [&](const auto empty, Index row) HWY_ATTR {
    const float* const* lines = pass.lines.data();
    Index position = row * p.depth * pace;
    for (Index i = 0, count = 0;; ++i) {
      auto tile = empty;
      tile.add({p.a.first + row * p.a.row + parts[i].begin, p.a.row, 1},
               panel + parts[i].begin * kWidth, kWidth, parts[i].size(),
               [&] { prefetch(lines[(position += tile.kHeight * pace) >> kFraction] + column); });
      const bool is_last = i + 1 == std::ssize(parts);
      for (Index due = is_last ? count : std::countr_one<std::uint64_t>(i); due > 0; --due)
        tile.add_from(waiting[--count], kWidth);
      if (!is_last) {
        tile.store(waiting[count++], kWidth);
        continue;
      }
      return tile.for_each([&](Index down, Index j, Vector value) HWY_ATTR {
        if (j >= width) return;
        float* line = p.c + (row + down) * p.columns;
        with_lanes(column + j, p.columns, [&](auto lanes) HWY_ATTR { lanes.store(value, line); });
      });
    }
  });
}

Kernel dense_backward_weights_at_once(const op::InParts& in_parts, Context& context) {
  const auto& o = std::get<op::DenseBackwardWeights>(in_parts.whole);
  std::vector<Range> parts;
  for (Index end = 0; const op::Op& part : in_parts.parts) {
    const Index begin =
        std::exchange(end, end + std::get<op::DenseBackwardWeights>(part).shape.batch);
    parts.push_back({begin, end});
  }
  const int threads = threads_for(o.shape, context);
  const Index gathered = round_up(o.dy.plain().size, kLine), panel = o.shape.batch * kWidth;
  context.reserve((gathered + threads * panel) * sizeof(float));
  return [=, pass = passes_of(product_of(o), o.shape.batch).front(),
          additions = additions_of(std::ssize(parts)), &context] {
    auto* room = context.workspace<float>();
    const WideProduct product = with_rows_gathered(product_of(o), room);
    context.parallel(divide_up(o.shape.in, kWidth), threads, [&](Range panels, int thread) {
      for (Index i = panels.begin; i < panels.end; ++i)
        multiply_panel_in_parts(product, pass, parts, i * kWidth, room + gathered + thread * panel);
    });
    if (!o.dbias) return;
    const auto bias_of = [&](Index i) {
      return i > 0 ? room + i * o.shape.out : o.dbias.data<float>();
    };
    for (Index i = 0; i < std::ssize(parts); ++i) sum_bias_gradient(o, parts[i], bias_of(i));
    for (const auto [from, to] : additions) {
      std::transform(bias_of(to), bias_of(to) + o.shape.out, bias_of(from), bias_of(to),
                     std::plus());
    }
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(densely, op::DenseBackwardData, dense_backward_data)
COVEY_DISPATCH_AS(densely, op::DenseBackwardWeights, dense_backward_weights)
COVEY_DISPATCH_AS(densely_at_once, op::DenseBackwardData, dense_backward_data_at_once)
COVEY_DISPATCH_AS(densely_at_once, op::InParts, dense_backward_weights_at_once)

}  // namespace covey::cpu
#endif
