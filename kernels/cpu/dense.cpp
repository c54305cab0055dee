// Dense layers, forward. In a step the batch is small and the weights are many, so this reads the
// weights just once, where they lie, as dot products. A library's sgemm would first copy them all.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// The rows of weights that stay in the first-level cache together, and the most inputs of one
/// pass, whose samples fit the second level.
constexpr Index kUnits = kHasAvx512 ? 8 : 4;
constexpr Index kDepth = kHasAvx512 ? 512 : 896;

/// Adds up the lanes of each of four vectors, into as many of `y` as there is `room` for.
HWY_INLINE void add_totals(const Vector* four, Index room, float* y) {
  // Two rounds of a transposition leave each vector's partial sums in every fourth lane.
  const auto fold = [](auto a, auto b) HWY_ATTR {
    return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
  };
  float parts[kLanes];
  hn::StoreU(fold(fold(four[0], four[2]), fold(four[1], four[3])), kFloats, parts);
  constexpr hn::FixedTag<float, 4> kFour;
  auto total = hn::LoadU(kFour, parts);
  for (Index i = 4; i < kLanes; i += 4) total += hn::LoadU(kFour, parts + i);
  if (room >= 4) {
    hn::StoreU(total + hn::LoadU(kFour, y), kFour, y);
  } else if (room > 0) {
    hn::StoreN(total + hn::LoadN(kFour, y, room), kFour, y, room);
  }
}

/// Adds the dot products of `kSamples` rows of x with kUnits rows of weights to the first `units`
/// of y.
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
  unrolled<kSamples * kUnits / 4>([&](auto i) HWY_ATTR {
    const Index unit = 4 * i % kUnits;
    add_totals(sums + 4 * i, units - unit, y + 4 * i / kUnits * shape.out + unit);
  });
}

/// Adds what `inputs` contribute to `units` of y.
void add_forward(const op::Dense& o, Range units, Range inputs, float* y) {
  const op::Product shape = o.shape;
  const float* x = o.x.plain().data<float>();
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
    // These units ask for the next ones' weights, and for their share of the next pass's samples.
    const Range later = Range{0, inputs.size() / kLine}.part((unit - units.begin) / kUnits,
                                                             divide_up(units.size(), kUnits));
    Index n = 0;
    for (Index asked = inputs.begin; shape.batch - n >= 3 && shape.batch - n != 4; n += 3) {
      for (const Index end = std::min(inputs.end, asked + ahead); asked < end; asked += kLine) {
        for (const float* row : rows) prefetch(row + next + asked);
      }
      for (Index line = later.begin; line < later.end; ++line)
        unrolled<3>([&](auto i) { prefetch(x + (n + i) * shape.in + inputs.end + line * kLine); });
      add_dots<3>(x + n * shape.in, rows, inputs, shape, count, y + n * shape.out + unit);
    }
    for (; shape.batch - n >= 2; n += 2)
      add_dots<2>(x + n * shape.in, rows, inputs, shape, count, y + n * shape.out + unit);
    if (n < shape.batch)
      add_dots<1>(x + n * shape.in, rows, inputs, shape, count, y + n * shape.out + unit);
  }
}

Kernel dense(const op::Dense& o, Context& context) {
  const Index passes = divide_up(o.shape.in, kDepth);
  const Index depth = round_up(divide_up(o.shape.in, passes), kLine);
  const auto some_units = [=](Range groups, int /*thread*/) HWY_ATTR {
    const auto [batch, in, out] = o.shape;
    const Range units{std::min(out, groups.begin * kLine), std::min(out, groups.end * kLine)};
    auto* y = o.y.plain().data<float>();
    for (float* row = y; row < y + batch * out; row += out)
      std::fill(row + units.begin, row + units.end, 0.0F);
    for (Index begin = 0; begin < in; begin += depth)
      add_forward(o, units, {begin, std::min(in, begin + depth)}, y);
  };
  const int threads = threads_for(o.shape, context);
  return [=, groups = divide_up(o.shape.out, kLine), &context] {
    context.parallel(groups, threads, some_units);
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
