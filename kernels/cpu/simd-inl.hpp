// Vector vocabulary for the Highway kernels. Like them it is compiled once per instruction set,
// which is what this guard, flipped by Highway between passes, allows.
#if defined(COVEY_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_SIMD_INL
#undef COVEY_SIMD_INL
#else
#define COVEY_SIMD_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "kernels/cpu/kernels.hpp"

/// Defines `name` for an operation as the best version of `function` that this processor runs.
#define COVEY_DISPATCH_AS(name, Operation, function)     \
  Kernel name(const Operation& o, Context& context) {    \
    HWY_EXPORT_T(versions, function);                    \
    return HWY_DYNAMIC_DISPATCH_T(versions)(o, context); \
  }
#define COVEY_DISPATCH(Operation, function) \
  template <>                               \
  COVEY_DISPATCH_AS(compile, Operation, function)

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr Index kLanes = hn::MaxLanes(kFloats);
/// Its 32 registers have room for tiles of twice the size.
inline constexpr bool kHasAvx512 = kLanes == 16;

HWY_INLINE Vector splat(double value) { return hn::Set(kFloats, static_cast<float>(value)); }
HWY_INLINE Vector zeros() { return hn::Zero(kFloats); }

/// ReLU that lets NaN through, so that divergence shows in the loss.
HWY_INLINE Vector rectified(Vector x) { return hn::IfThenZeroElse(x < zeros(), x); }
HWY_INLINE Vector gated(Vector x, Vector gate) { return hn::IfThenElseZero(gate > zeros(), x); }

/// The floats in a cache line.
inline constexpr Index kLine = 16;

/// Into the second-level cache, where it pushes out nothing that is in use.
HWY_INLINE void prefetch(const float* address) { __builtin_prefetch(address, 0, 2); }

/// `pointer + stride`, done then and there. Left alone, the compiler works out all the addresses of
/// an unrolled loop beforehand, and then has to keep them on the stack.
template <class T>
HWY_INLINE T* stepped(T* pointer, Index stride) {
  pointer += stride;
  asm("" : "+r"(pointer));
  return pointer;
}

/// Calls `visit(i)` with the constants 0 to `kCount` - 1, so that arrays can stay in registers.
template <int kCount, int kNext = 0, class Visit>
HWY_INLINE HWY_FLATTEN void unrolled(const Visit& visit) {
  if constexpr (kNext < kCount) {
    visit(std::integral_constant<int, kNext>());
    unrolled<kCount, kNext + 1>(visit);
  }
}

/// Access to a whole vector at index `at` of an array.
struct Whole {
  Index at;
  static constexpr Index count = kLanes;

  HWY_INLINE Vector load(const float* array) const { return hn::LoadU(kFloats, array + at); }
  HWY_INLINE void store(Vector value, float* array) const {
    hn::StoreU(value, kFloats, array + at);
  }
};

/// The same for the `count` floats at the end of an array; the other lanes load as zero.
struct Partial {
  Index at;
  Index count;

  HWY_INLINE Vector load(const float* array) const { return hn::LoadN(kFloats, array + at, count); }
  HWY_INLINE void store(Vector value, float* array) const {
    hn::StoreN(value, kFloats, array + at, count);
  }
};

/// Calls `visit(lanes)` with a Whole for each full vector of `range`, then a Partial for the rest.
template <class Visit>
HWY_INLINE HWY_FLATTEN void sweep(Range range, const Visit& visit) {
  Index at = range.begin;
  for (; at + kLanes <= range.end; at += kLanes) visit(Whole{at});
  if (at < range.end) visit(Partial{at, range.end - at});
}

/// Calls `visit(offset of a pixel, lanes of its channels)` all over some pixels. It is copied, or
/// each store would force its captures to be loaded again.
template <class Visit>
HWY_INLINE void for_each_vector(Range pixels, Index channels, const Visit visit) {
  for (Index at = pixels.begin * channels; at < pixels.end * channels; at += channels) {
    sweep({0, channels}, [&](auto lanes) HWY_ATTR { visit(at, lanes); });
  }
}

/// Calls `visit(lanes)` once, for the vector at `at` of an array of `size`.
template <class Visit>
HWY_INLINE void with_lanes(Index at, Index size, const Visit& visit) {
  if (HWY_LIKELY(at + kLanes <= size)) {
    visit(Whole{at});
  } else {
    visit(Partial{at, size - at});
  }
}

/// An op::Merge, for kernels that apply it as they store.
struct Merging {
  const float* addend = nullptr;
  const float* gate = nullptr;

  static Merging of(const op::Merge& merge) {
    return {merge.addend.data<float>(), merge.gate.data<float>()};
  }

  template <class Lanes>
  HWY_INLINE Vector operator()(Vector value, Lanes lanes, Index offset) const {
    if (addend != nullptr) value += lanes.load(addend + offset);
    return gate != nullptr ? gated(value, lanes.load(gate + offset)) : value;
  }
};

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
