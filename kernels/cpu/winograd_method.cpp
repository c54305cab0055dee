#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd_method.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/winograd_axis-inl.hpp"
#include "kernels/cpu/winograd_method.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// What cannot stay in registers anyway is not worth the compile time of unrolling.
template <int kCount, bool kAsLoop, class Visit>
HWY_INLINE void repeat(const Visit& visit) {
  if constexpr (kAsLoop) {
#pragma GCC unroll 1
    for (int i = 0; i < kCount; ++i) visit(i);
  } else {
    unrolled<kCount>(visit);
  }
}

/// One transform down the columns, and then another along the rows, on a vector of channels.
template <class Down, class Across>
HWY_INLINE void transform_vector(const Grids from, const Grids to) {
  using Column = decltype(Down()(typename Down::From()));
  using Row = decltype(Across()(typename Across::From()));
  constexpr bool kIsLarge = std::max(Down::From::kSize, Column::kSize) > 6;
  const auto take = [](float*& next, Index step) {
    return std::exchange(next, stepped(next, step));
  };

  typename Across::From halfway[Column::kSize];
  float* next = from.first;
  repeat<Across::From::kSize, kIsLarge>([&](int j) HWY_ATTR {
    typename Down::From column;
    float* at = take(next, from.across);
    unrolled<Down::From::kSize>(
        [&](auto i) HWY_ATTR { column.at[i] = Whole{0}.load(take(at, from.down)); });
    const Column result = Down()(column);
    unrolled<Column::kSize>([&](auto i) HWY_ATTR { halfway[i].at[j] = result.at[i]; });
  });
  next = to.first;
  repeat<Column::kSize, kIsLarge>([&](int i) HWY_ATTR {
    const Row result = Across()(halfway[i]);
    float* at = take(next, to.down);
    unrolled<Row::kSize>([&](auto j)
                             HWY_ATTR { Whole{0}.store(result.at[j], take(at, to.across)); });
  });
}

template <class Down, class Across>
HWY_FLATTEN void transform(const Grids& sources, const Grids& targets, Size size) {
  const Grids from = sources, to = targets;
  for (Index i = 0; i < size.rows; ++i) {
    for (Index c = 0; c < size.width; c += kLanes) {
      transform_vector<Down, Across>({from.first + i * from.next + c, from.down, from.across},
                                     {to.first + i * to.next + c, to.down, to.across});
    }
  }
}

template <class Down, class Across>
Method method_of() {
  return {{Down::kTile, Across::kTile},
          {Down::kTaps, Across::kTaps},
          transform<typename Down::PatchToPoints, typename Across::PatchToPoints>,
          transform<typename Down::TileToPoints, typename Across::TileToPoints>,
          transform<typename Down::FilterToPoints, typename Across::FilterToPoints>,
          transform<typename Down::PointsToTile, typename Across::PointsToTile>,
          transform<typename Down::PointsToFilter, typename Across::PointsToFilter>};
}

std::optional<Method> method_for(const Extent& kernel) {
  for (const Method& method :
       {method_of<SixPoints, SixPoints>(), method_of<EightPoints<5>, EightPoints<5>>(),
        method_of<OneTap, EightPoints<3>>(), method_of<OneTap, EightPoints<5>>(),
        method_of<OneTap, EightPoints<7>>()}) {
    if (method.taps == Extent{kernel.height, kernel.width}) return method;
  }
  return std::nullopt;
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

std::optional<Method> winograd_method(const Extent& kernel) {
  HWY_EXPORT_T(versions, method_for);
  return HWY_DYNAMIC_DISPATCH_T(versions)(kernel);
}

}  // namespace covey::cpu
#endif
