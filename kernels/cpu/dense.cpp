// Dense layers. In a step the batch is small and the weights are many, so each product reads the
// weights just once, where they lie. A library's sgemm would first copy them all.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

// ---- Forward: samples and weights both run along the sum, so every output is a dot product.

constexpr Index kUnits = 4;    ///< rows of weights that stay in the first-level cache together
constexpr Index kDepth = 896;  ///< the most inputs of one pass, whose samples fit the second level

/// Adds the dot products of `kSamples` rows of x with four rows of weights to the first `units` of
/// y.
template <int kSamples>
HWY_NOINLINE void add_dots(const float* x, const float* const* weights, Range inputs,
                           const op::Product& shape, Index units, float* y) {
  Vector sums[kSamples * kUnits];
  unrolled<kSamples * kUnits>([&](auto i) HWY_ATTR { sums[i] = zeros(); });
  sweep(inputs, [&](auto lanes) HWY_ATTR {
    Vector samples[kSamples];
    unrolled<kSamples>([&](auto n) HWY_ATTR { samples[n] = lanes.load(x + n * shape.in); });
    unrolled<kUnits>([&](auto unit) HWY_ATTR {
      const Vector weight = lanes.load(weights[unit]);
      unrolled<kSamples>([&](auto n) HWY_ATTR {
        sums[n * kUnits + unit] = hn::MulAdd(samples[n], weight, sums[n * kUnits + unit]);
      });
    });
  });
  unrolled<kSamples>([&](auto n) HWY_ATTR {
    // Two rounds of a transposition leave each unit's partial sums in every fourth lane.
    const auto fold = [](auto a, auto b) HWY_ATTR {
      return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
    };
    const Vector* row = sums + n * kUnits;
    float parts[std::max(kLanes, kUnits)];
    hn::StoreU(fold(fold(row[0], row[2]), fold(row[1], row[3])), kFloats, parts);
    constexpr hn::FixedTag<float, kUnits> kFour;
    float* out = y + n * shape.out;
    auto total = units == kUnits ? hn::LoadU(kFour, out) : hn::LoadN(kFour, out, units);
    unrolled<kLanes / kUnits>([&](auto i)
                                  HWY_ATTR { total += hn::LoadU(kFour, parts + i * kUnits); });
    units == kUnits ? hn::StoreU(total, kFour, out) : hn::StoreN(total, kFour, out, units);
  });
}

/// Adds what `inputs` contribute to `units` of y.
void add_forward(const op::Dense& o, Range units, Range inputs, float* y) {
  const op::Product shape = o.shape;
  const float* x = o.x.data<float>();
  const float* weight = o.weight.data<float>();
  const Index ahead =
      round_up(divide_up(inputs.size(), std::max<Index>(1, shape.batch / 3)), kLine);
  for (Index unit = units.begin; unit < units.end; unit += kUnits) {
    const float* rows[kUnits];
    for (Index i = 0; i < kUnits; ++i)
      rows[i] = weight + std::min(unit + i, units.end - 1) * shape.in;
    const Index count = std::min(kUnits, units.end - unit);
    const Index next = unit + kUnits < units.end ? kUnits * shape.in
                                                 : inputs.size() - (unit - units.begin) * shape.in;
    Index n = 0;
    for (Index asked = inputs.begin; shape.batch - n >= 3 && shape.batch - n != 4; n += 3) {
      for (const Index end = std::min(inputs.end, asked + ahead); asked < end; asked += kLine) {
        for (const float* row : rows) prefetch(row + next + asked);
      }
      add_dots<3>(x + n * shape.in, rows, inputs, shape, count, y + n * shape.out + unit);
    }
    for (; shape.batch - n >= 2; n += 2)
      add_dots<2>(x + n * shape.in, rows, inputs, shape, count, y + n * shape.out + unit);
    if (n < shape.batch)
      add_dots<1>(x + n * shape.in, rows, inputs, shape, count, y + n * shape.out + unit);
  }
}

int threads_for(const op::Product& shape, const Context& context) {
  return context.threads_for(shape.batch * shape.in * shape.out / 16);
}

Kernel dense(const op::Dense& o, Context& context) {
  const Index passes = divide_up(o.shape.in, kDepth);
  const Index depth = round_up(divide_up(o.shape.in, passes), kLine);
  const auto some_units = [=](Range groups, int /*thread*/) HWY_ATTR {
    const auto [batch, in, out] = o.shape;
    const Range units{std::min(out, groups.begin * kLine), std::min(out, groups.end * kLine)};
    const float* bias = o.bias.data<float>();
    auto* y = o.y.data<float>();
    for (float* row = y; row < y + batch * out; row += out) {
      sweep(units, [&](auto lanes) HWY_ATTR {
        lanes.store(bias != nullptr ? lanes.load(bias) : zeros(), row);
      });
    }
    for (Index begin = 0; begin < in; begin += depth)
      add_forward(o, units, {begin, std::min(in, begin + depth)}, y);
    for (float* row = y; o.relu && row < y + batch * out; row += out) {
      sweep(units, [&](auto lanes) HWY_ATTR { lanes.store(rectified(lanes.load(row)), row); });
    }
  };
  const int threads = threads_for(o.shape, context);
  return [=, groups = divide_up(o.shape.out, kLine), &context] {
    context.parallel(groups, threads, some_units);
  };
}

// ---- Backward: both products are a small matrix times one that runs along the inputs.

constexpr Index kPanelDepth = 256;  ///< so that a panel takes half of the first-level cache

/// c = a b, merged. All are row-major.
struct WideProduct {
  Index rows, depth, columns;
  const float* a;
  const float* b;
  float* c;
  Merging merge;
};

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
    tile.add({a + row * depth + steps.begin, depth, 1}, panel, kPanel, steps.size());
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

Kernel dense_backward_data(const op::DenseBackwardData& o, Context& context) {
  const WideProduct product{
      o.shape.batch,          o.shape.out,        o.shape.in,          o.dy.data<float>(),
      o.weight.data<float>(), o.dx.data<float>(), Merging::of(o.merge)};
  return [product, threads = threads_for(o.shape, context), &context] {
    multiply(product, threads, context);
  };
}

Kernel dense_backward_weights(const op::DenseBackwardWeights& o, Context& context) {
  context.reserve(o.dy.bytes());
  return [o, threads = threads_for(o.shape, context), &context] {
    const auto [batch, in, out] = o.shape;
    const float* dy = o.dy.data<float>();
    auto* transposed = context.workspace<float>();
    for (Index unit = 0; unit < out; ++unit) {
      for (Index n = 0; n < batch; ++n) transposed[unit * batch + n] = dy[n * out + unit];
    }
    multiply({out, batch, in, transposed, o.x.data<float>(), o.dweight.data<float>(), {}}, threads,
             context);
    if (!o.dbias) return;
    sweep({0, out}, [&, out = out, batch = batch](auto lanes) HWY_ATTR {
      Vector sum = zeros();
      for (Index n = 0; n < batch; ++n) sum += lanes.load(dy + n * out);
      lanes.store(sum, o.dbias.data<float>());
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Dense, dense)
COVEY_DISPATCH(op::DenseBackwardData, dense_backward_data)
COVEY_DISPATCH(op::DenseBackwardWeights, dense_backward_weights)

}  // namespace covey::cpu
#endif
