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
#include "kernels/cpu/rows.hpp"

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

/// A tensor of float32 or of bf16, for kernels in which a branch for each vector costs little.
struct Stored {
  explicit Stored(const Tensor& tensor)
      : wide(tensor.type == Type::bf16 ? nullptr : tensor.data<float>()),
        narrow(tensor.type == Type::bf16 ? tensor.data<hwy::bfloat16_t>() : nullptr) {}

  Stored operator+(Index offset) const {
    Stored further = *this;
    if (narrow != nullptr) further.narrow += offset;
    if (narrow == nullptr) further.wide += offset;
    return further;
  }

  float* wide;
  hwy::bfloat16_t* narrow;
};

/// Access to the `count` values at index `at` of an array. If they do not fill a vector, its other
/// lanes load as zero.
template <bool kFillsVector>
struct Access {
  static constexpr hn::Rebind<hwy::bfloat16_t, Floats> kNarrow{};

  Index at;
  Index count = kLanes;

  HWY_INLINE Vector load(const float* array) const { return load(kFloats, array); }
  HWY_INLINE Vector load(const hwy::bfloat16_t* array) const {
    return hn::PromoteTo(kFloats, load(kNarrow, array));
  }
  HWY_INLINE Vector load(const Stored& s) const {
    return s.narrow != nullptr ? load(s.narrow) : load(s.wide);
  }

  HWY_INLINE void store(Vector value, float* array) const { store(value, kFloats, array); }
  HWY_INLINE void store(Vector value, hwy::bfloat16_t* array) const {
    store(hn::DemoteTo(kNarrow, value), kNarrow, array);
  }
  HWY_INLINE void store(Vector value, const Stored& s) const {
    if (s.narrow != nullptr) return store(value, s.narrow);
    store(value, s.wide);
  }

 private:
  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* array) const {
    if constexpr (kFillsVector) return hn::LoadU(tag, array + at);
    return hn::LoadN(tag, array + at, count);
  }
  template <class Tag>
  HWY_INLINE void store(hn::Vec<Tag> value, Tag tag, hn::TFromD<Tag>* array) const {
    if constexpr (kFillsVector) return hn::StoreU(value, tag, array + at);
    hn::StoreN(value, tag, array + at, count);
  }
};
using Whole = Access<true>;
using Partial = Access<false>;

/// Calls `visit(lanes)` with a Whole for each full vector of `range`, then a Partial for the rest.
template <class Visit>
HWY_INLINE HWY_FLATTEN void sweep(Range range, const Visit& visit) {
  Index at = range.begin;
  for (; at + kLanes <= range.end; at += kLanes) visit(Whole{at});
  if (at < range.end) visit(Partial{at, range.end - at});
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

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
