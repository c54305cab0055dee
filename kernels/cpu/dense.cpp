// Dense layers, forward. In a step the batch is small and the weights are many, so this reads the
// weights just once, where they lie, as dot products. A library's sgemm would first copy them all.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/chain.hpp"
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The rows of weights that stay in the first-level cache together, and the most inputs of one
/// pass, whose samples fit the second level.
constexpr Index kUnits = kHasAvx512 ? 8 : 4;
constexpr Index kDepth = kHasAvx512 ? 1024 : 896;

/// Adds up the lanes of each of four vectors, into four of `y`.
HWY_INLINE void add_totals(const Vector* four, float* y) {
  // Two rounds of a transposition leave each vector's partial sums in every fourth lane.
  const auto fold = [](auto a, auto b) HWY_ATTR {
    return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
  };
  float parts[kLanes];
  hn::StoreU(fold(fold(four[0], four[2]), fold(four[1], four[3])), kFloats, parts);
  constexpr hn::FixedTag<float, 4> kFour;
  auto total = hn::LoadU(kFour, parts);
  for (Index i = 4; i < kLanes; i += 4) total += hn::LoadU(kFour, parts + i);
  hn::StoreU(total + hn::LoadU(kFour, y), kFour, y);
}

/// Adds the dot products of `kSamples` rows of x with kUnits rows of weights to those of y.
template <int kSamples>
HWY_NOINLINE void add_dots(ConstRows x, const float* const* weights, Index depth, Rows y) {
  Vector sums[kSamples * kUnits];
  unrolled<kSamples * kUnits>([&](auto i) HWY_ATTR { sums[i] = zeros(); });
  sweep({0, depth}, [&](auto lanes) HWY_ATTR {
    Vector samples[kSamples];
    unrolled<kSamples>([&](auto n) HWY_ATTR { samples[n] = lanes.load(x.from(n).first); });
    unrolled<kUnits>([&](auto unit) HWY_ATTR {
      const Vector weight = lanes.load(weights[unit]);
      unrolled<kSamples>([&](auto n) HWY_ATTR {
        sums[n * kUnits + unit] = hn::MulAdd(samples[n], weight, sums[n * kUnits + unit]);
      });
    });
  });
  unrolled<kSamples * kUnits / 4>([&](auto i) HWY_ATTR {
    add_totals(sums + 4 * i, y.from(4 * i / kUnits, 4 * i % kUnits).first);
  });
}

/// Adds what `inputs` contribute to `units`. x and y hold just those.
void add_forward(const op::Dense& o, Range units, Range inputs, ConstRows x, Rows y,
                 Lookahead& ahead) {
  const auto [batch, in, out] = o.shape;
  const float* weight = o.weight.data<float>() + inputs.begin;
  const Index depth = inputs.size();
  const Index share = round_up(divide_up(depth, std::max<Index>(1, batch / 3)), kLine);
  for (Index unit = units.begin; unit < units.end; unit += kUnits, y = y.from(0, kUnits)) {
    const float* rows[kUnits];
    for (Index i = 0; i < kUnits; ++i) rows[i] = weight + std::min(unit + i, units.end - 1) * in;
    // These units ask for the next ones' weights.
    const Index next = unit + kUnits < units.end ? kUnits * in : depth - (unit - units.begin) * in;
    Index n = 0;
    for (Index asked = 0; batch - n >= 3 && batch - n != 4; n += 3) {
      for (const Index end = std::min(depth, asked + share); asked < end; asked += kLine) {
        for (const float* row : rows) prefetch(row + next + asked);
      }
      ahead.advance();
      add_dots<3>(x.from(n), rows, depth, y.from(n));
    }
    for (; batch - n >= 2; n += 2) add_dots<2>(x.from(n), rows, depth, y.from(n));
    if (n < batch) add_dots<1>(x.from(n), rows, depth, y.from(n));
  }
}

Kernel dense(const op::Dense& o, Context& context) {
  const Index batch = o.shape.batch, groups = divide_up(o.shape.out, kLine);
  const int threads = static_cast<int>(std::min<Index>(threads_for(o.shape, context), groups));
  const Pieces passes({0, o.shape.in}, kDepth);
  const Index x_pitch = pitch_for(passes.width());
  const Index y_pitch = pitch_for(kLine * divide_up(groups, threads));
  const Chain x(batch, {1, 1, o.shape.in}, o.x, context),
      y(batch, {1, 1, o.shape.out}, o.y, context);
  context.reserve_rooms(batch * (x_pitch + y_pitch));
  return [=] {
    y.on_threads(threads, [&](Worker& worker) {
      const Range mine = Range{0, groups}.part(worker.thread, threads);
      const Range units{mine.begin * kLine, std::min(o.shape.out, mine.end * kLine)};
      const Rows samples{worker.room(), x_pitch}, sums{samples.from(batch).first, y_pitch};
      std::fill_n(sums.first, batch * y_pitch, 0.0F);
      for (Index pass = 0; pass < passes.count(); ++pass) {
        worker.ahead.begin_step();
        if (pass + 1 < passes.count()) x.foresee({{0, batch}, passes[pass + 1]}, worker.ahead);
        x.load({{0, batch}, passes[pass]}, samples, worker);
        add_forward(o, units, passes[pass], samples, sums, worker.ahead);
      }
      y.store({{0, batch}, units}, sums, worker);
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH_AS(densely, op::Dense, dense)

}  // namespace covey::cpu
#endif
