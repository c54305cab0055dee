// Winograd's method in the plane of height and width, compiled once per instruction set.
//
// Summed over the channels and over the filter's slices, the points of all tiles make one matrix
// product for each point. Here are the transforms to and from those matrices.
#if defined(COVEY_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_WINOGRAD_INL
#undef COVEY_WINOGRAD_INL
#else
#define COVEY_WINOGRAD_INL
#endif

#include "kernels/cpu/winograd_axis-inl.hpp"
#include "kernels/cpu/winograd_tiling.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

/// One transform down the columns, and then another along the rows, on a vector of channels.
template <class Down, class Across>
struct Transform {
  static constexpr int kHeight = Down::From::kSize, kWidth = Across::From::kSize;

  /// Takes `load(i, j)` column by column, and calls `store(i, j, value)` row by row.
  template <class Load, class Store>
  static HWY_INLINE HWY_FLATTEN void apply(const Load& load, const Store& store) {
    using Column = decltype(Down()(typename Down::From()));
    using Row = decltype(Across()(typename Across::From()));
    constexpr bool kIsLarge = std::max(kHeight, Column::kSize) > 6;
    typename Across::From halfway[Column::kSize];
    repeat<kWidth, kIsLarge>([&](int j) HWY_ATTR {
      typename Down::From column;
      unrolled<kHeight>([&](auto i) HWY_ATTR { column.at[i] = load(i, j); });
      const Column result = Down()(column);
      unrolled<Column::kSize>([&](auto i) HWY_ATTR { halfway[i].at[j] = result.at[i]; });
    });
    repeat<Column::kSize, kIsLarge>([&](int i) HWY_ATTR {
      const Row result = Across()(halfway[i]);
      unrolled<Row::kSize>([&](auto j) HWY_ATTR { store(i, j, result.at[j]); });
    });
  }

 private:
  /// What cannot stay in registers anyway is not worth the compile time of unrolling.
  template <int kCount, bool kAsLoop, class Visit>
  static HWY_INLINE void repeat(const Visit& visit) {
    if constexpr (kAsLoop) {
#pragma GCC unroll 1
      for (int i = 0; i < kCount; ++i) visit(i);
    } else {
      unrolled<kCount>(visit);
    }
  }
};

template <class Down, class Across>
struct Method {
  static constexpr Extent kTile{Down::kTile, Across::kTile}, kTaps{Down::kTaps, Across::kTaps};
  static constexpr Index kRow = Across::kPoints, kPoints = Down::kPoints * kRow;
  /// This point enters each pixel of a tile once, and the other way round it is their sum.
  static constexpr Index kUnit = Down::kUnit * kRow + Across::kUnit;

  using PatchToPoints = Transform<typename Down::PatchToPoints, typename Across::PatchToPoints>;
  using PointsToTile = Transform<typename Down::PointsToTile, typename Across::PointsToTile>;
  using TileToPoints = Transform<typename Down::TileToPoints, typename Across::TileToPoints>;
  using FilterToPoints = Transform<typename Down::FilterToPoints, typename Across::FilterToPoints>;
  using PointsToFilter = Transform<typename Down::PointsToFilter, typename Across::PointsToFilter>;
};

/// `make(the method)`, for filters that have a `winograd_tile`.
template <class Make>
Kernel with_method(const Extent& kernel, const Make& make) {
  if (kernel.height == 3) return make(Method<SixPoints, SixPoints>());
  if (kernel.height == 5) return make(Method<EightPoints<5>, EightPoints<5>>());
  if (kernel.width == 3) return make(Method<OneTap, EightPoints<3>>());
  if (kernel.width == 5) return make(Method<OneTap, EightPoints<5>>());
  return make(Method<OneTap, EightPoints<7>>());
}

/// The transformed filters of a large layer would go to memory and back. So it takes this many
/// filters at a time, though the patches must then be transformed for each such band.
inline Index band_width(Index points, Index terms, Index filters) {
  constexpr Index kMostFloats = 1 << 20, kLeast = 64;
  const Index bands = divide_up(filters, std::max(kLeast, kMostFloats / (points * terms)));
  return std::min(filters, round_up(divide_up(filters, bands), 32));
}

/// A matrix of rows by channels for each point, in a thread's part of the workspace.
struct Points {
  Points(Index points, Index rows, Index channels) : row(round_up(channels, kLanes)) {
    // Strides of an odd number of cache lines spread a column over all the sets of the cache.
    if (row % (8 * kLine) == 0) row += kLine;
    point = round_up(rows * row, 2 * kLine) + kLine;
    size = points * point;
  }

  Index row, point, size;
  float* values = nullptr;
};

/// Samples, and where the rectangles that are cut from them start relative to the tiles.
struct Rectangles {
  const float* images;
  ImageShape shape;
  Offset padding;
  const float* black;               ///< zeros, for a pixel outside the sample
  Index channels = shape.channels;  ///< that are taken of each pixel
};

/// Transforms the rectangle of each tile of a block into a row of `points`.
template <class ToPoints>
HWY_NOINLINE void to_points(const Rectangles& from, const Tiling& tiling, const TileBlock& block,
                            const Points& points) {
  constexpr int kHeight = ToPoints::kHeight, kWidth = ToPoints::kWidth;
  const float* images = from.images;
  const ImageShape shape = from.shape;
  const Offset padding = from.padding;
  const Index stride = points.point;
  Index offsets[kHeight * kWidth];
  for (Index i = 0; i < kHeight * kWidth; ++i)
    offsets[i] = (i / kWidth * shape.width + i % kWidth) * shape.channels;

  float* row = points.values;
  for (Index number = block.slices.begin; number < block.slices.end; ++number) {
    const Index slice = number - padding.depth;
    const Index height = slice >= 0 && slice < shape.depth ? shape.height : 0;
    Tiling::Place place = tiling.place(block.tiles.begin);
    for (Index t = 0; t < block.tiles.size(); ++t, tiling.advance(place), row += points.row) {
      const Index top = place.top - padding.height;
      const Index left = place.left - padding.width;
      const Index line = (place.sample * shape.depth + slice) * shape.height + top;
      const Index corner = (line * shape.width + left) * shape.channels;
      const float* pixels[kHeight * kWidth];
      for (Index i = 0; i < kHeight * kWidth; ++i) pixels[i] = images + corner + offsets[i];
      const auto black_row = [&](Index i) {
        unrolled<kWidth>([&](auto j) { pixels[i * kWidth + j] = from.black; });
      };
      const auto black_column = [&](Index j) {
        unrolled<kHeight>([&](auto i) { pixels[i * kWidth + j] = from.black; });
      };
      for (Index i = 0; i < std::min<Index>(kHeight, -top); ++i) black_row(i);
      for (Index i = std::max<Index>(0, height - top); i < kHeight; ++i) black_row(i);
      for (Index j = 0; j < std::min<Index>(kWidth, -left); ++j) black_column(j);
      for (Index j = std::max<Index>(0, shape.width - left); j < kWidth; ++j) black_column(j);

      sweep({0, from.channels}, [&](auto lanes) HWY_ATTR {
        float* next = row + lanes.at;
        ToPoints::apply([&](int i, int j) HWY_ATTR { return lanes.load(pixels[i * kWidth + j]); },
                        [&](int /*i*/, int /*j*/, Vector value) HWY_ATTR {
                          hn::Store(value, kFloats, next);
                          next = stepped(next, stride);
                        });
      });
    }
  }
}

/// The block whose patches the filters, of `depth` slices, read for this one.
inline TileBlock reach_of(const TileBlock& block, Index depth) {
  return {block.tiles, {block.slices.begin, block.slices.end + depth - 1}};
}

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
