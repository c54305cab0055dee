// Only this file has a version for AVX512-BF16. In the others, Highway emulates those instructions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/bf16_loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<hwy::bfloat16_t, Floats> kPairs;

void widen(RowsOf<const hwy::bfloat16_t> from, Rows to, Size size) {
  if (from.pitch == size.width && to.pitch == size.width) size = {1, size.rows * size.width};
  for (Index row = 0; row < size.rows; ++row, from.first += from.pitch, to.first += to.pitch) {
    sweep({0, size.width},
          [&](auto lanes) HWY_ATTR { lanes.store(lanes.load(from.first), to.first); });
  }
}

void narrow(ConstRows from, RowsOf<hwy::bfloat16_t> to, Size size) {
  if (from.pitch == size.width && to.pitch == size.width) size = {1, size.rows * size.width};
  for (Index row = 0; row < size.rows; ++row, from.first += from.pitch, to.first += to.pitch) {
    Index at = 0;
    for (; at + 2 * kLanes <= size.width; at += 2 * kLanes) {
      const Vector low = Whole{at}.load(from.first), high = Whole{at + kLanes}.load(from.first);
      hn::StoreU(hn::OrderedDemote2To(kPairs, low, high), kPairs, to.first + at);
    }
    sweep({at, size.width},
          [&](auto lanes) HWY_ATTR { lanes.store(lanes.load(from.first), to.first); });
  }
}

void pair(ConstRows from, Index partner, Rows to, Size size) {
  constexpr hn::RebindToUnsigned<decltype(kPairs)> kBits;  // NEON interleaves no bf16
  constexpr hn::Half<decltype(kBits)> kHalf;
  for (Index row = 0; row < size.rows; ++row, from.first += from.pitch, to.first += to.pitch) {
    for (Whole lanes{0}; lanes.at < size.width; lanes.at += kLanes) {
      const auto both = hn::BitCast(kBits, hn::OrderedDemote2To(kPairs, lanes.load(from.first),
                                                                lanes.load(from.first + partner)));
      const auto second = hn::ZeroExtendVector(kBits, hn::UpperHalf(kHalf, both));
      lanes.store(hn::BitCast(kFloats, hn::InterleaveWholeLower(kBits, both, second)), to.first);
    }
  }
}

struct Pairs {
  static HWY_INLINE Vector left(const float* a) { return hn::Set(kFloats, *a); }
  static HWY_INLINE Vector added(Vector a, Vector b, Vector sum) {
    Vector odd = zeros();
    sum = hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kPairs, a), hn::BitCast(kPairs, b),
                                        sum, odd);
    return hn::RearrangeToOddPlusEven(sum, odd);
  }
};

Bf16Loops all_loops() { return {widen, narrow, pair, multiply<Pairs>}; }

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

Bf16Loops bf16_loops() {
  HWY_EXPORT_T(versions, all_loops);
  return HWY_DYNAMIC_DISPATCH_T(versions)();
}

}  // namespace covey::cpu
#endif
