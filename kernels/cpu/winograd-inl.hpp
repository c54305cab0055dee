// Winograd's F(4x4, 3x3), after Lavin and Gray (2016), compiled once per instruction set.
//
// A 4x4 tile of a 3x3 convolution is A'[(G w G') * (B' x B)]A for its 6x6 patch x, with * taken
// element by element. Summed over channels, that makes 36 matrix products, one for each "point",
// with a quarter of the multiplications. Here are the transforms, on one vector of channels.
#if defined(COVEY_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COVEY_WINOGRAD_INL
#undef COVEY_WINOGRAD_INL
#else
#define COVEY_WINOGRAD_INL
#endif

#include <array>

#include "kernels/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {

inline constexpr Index kPoints = 36;

template <std::size_t kCount>
struct Line {
  static constexpr int kSize = kCount;
  Vector at[kCount];
};

/// a + factor b
HWY_INLINE Vector plus(Vector a, float factor, Vector b) {
  return hn::MulAdd(hn::Set(kFloats, factor), b, a);
}
HWY_INLINE Vector minus(Vector a, float factor, Vector b) {
  return hn::NegMulAdd(hn::Set(kFloats, factor), b, a);
}

/// B' x
struct PatchToPoints {
  using From = Line<6>;
  HWY_INLINE Line<6> operator()(const From& line) const {
    const auto& x = line.at;
    const Vector a = minus(x[4], 4, x[2]);
    const Vector b = minus(x[3], 4, x[1]);
    const Vector c = x[4] - x[2];
    const Vector d = x[3] - x[1];
    return {{plus(c, 4, x[0] - x[2]), a + b, a - b, plus(c, 2, d), minus(c, 2, d),
             minus(x[5] - x[3], 4, d)}};
  }
};

/// A' m
struct PointsToTile {
  using From = Line<6>;
  HWY_INLINE Line<4> operator()(const From& line) const {
    const auto& m = line.at;
    const Vector a = m[1] + m[2];
    const Vector b = m[1] - m[2];
    const Vector c = m[3] + m[4];
    const Vector d = m[3] - m[4];
    return {{m[0] + a + c, plus(b, 2, d), plus(a, 4, c), plus(b, 8, d) + m[5]}};
  }
};

/// A y, the transpose of the above, which takes gradients back.
struct TileToPoints {
  using From = Line<4>;
  HWY_INLINE Line<6> operator()(const From& line) const {
    const auto& y = line.at;
    const Vector a = y[0] + y[2];
    const Vector b = y[1] + y[3];
    const Vector c = plus(y[0], 4, y[2]);
    const Vector d = plus(y[1], 4, y[3]);
    return {{y[0], a + b, a - b, plus(c, 2, d), minus(c, 2, d), y[3]}};
  }
};

/// G w
struct FilterToPoints {
  using From = Line<3>;
  HWY_INLINE Line<6> operator()(const From& line) const {
    const auto& w = line.at;
    const Vector a = w[0] + w[2];
    const Vector b = plus(w[0], 4, w[2]);
    return {{w[0] * splat(0.25), (a + w[1]) * splat(-1.0 / 6), (a - w[1]) * splat(-1.0 / 6),
             plus(b, 2, w[1]) * splat(1.0 / 24), minus(b, 2, w[1]) * splat(1.0 / 24), w[2]}};
  }
};

/// G' u, likewise the transpose.
struct PointsToFilter {
  using From = Line<6>;
  HWY_INLINE Line<3> operator()(const From& line) const {
    const auto& u = line.at;
    const Vector a = (u[1] + u[2]) * splat(-1.0 / 6);
    const Vector b = (u[3] + u[4]) * splat(1.0 / 24);
    return {{plus(a + b, 0.25, u[0]), plus((u[2] - u[1]) * splat(1.0 / 6), 1.0F / 12, u[3] - u[4]),
             plus(a, 4, b) + u[5]}};
  }
};

/// Applies a transform down the columns of the square `load(i, j)` and then along the rows, and
/// calls `store(i, j, value)` row by row.
template <class Transform, class Load, class Store>
HWY_INLINE HWY_FLATTEN void transform(const Load& load, const Store& store) {
  using From = typename Transform::From;
  using To = decltype(Transform()(From()));
  From halfway[To::kSize];
  unrolled<From::kSize>([&](auto j) HWY_ATTR {
    From column;
    unrolled<From::kSize>([&](auto i) HWY_ATTR { column.at[i] = load(i, j); });
    const To result = Transform()(column);
    unrolled<To::kSize>([&](auto i) HWY_ATTR { halfway[i].at[j] = result.at[i]; });
  });
  unrolled<To::kSize>([&](auto i) HWY_ATTR {
    const To result = Transform()(halfway[i]);
    unrolled<To::kSize>([&](auto j) HWY_ATTR { store(i, j, result.at[j]); });
  });
}

/// The 4x4 tiles that cover a batch of images, numbered row by row.
struct Tiling {
  struct Place {
    Index sample, top, left;
  };

  Tiling(Index batch, const ImageShape& shape)
      : down(divide_up(shape.height, 4)),
        across(divide_up(shape.width, 4)),
        count(batch * down * across) {}

  Place place(Index tile) const {
    return {tile / (down * across), tile / across % down * 4, tile % across * 4};
  }

  HWY_INLINE void advance(Place& place) const {
    place.left += 4;
    if (place.left == 4 * across) place = {place.sample, place.top + 4, 0};
    if (place.top == 4 * down) place = {place.sample + 1, 0, 0};
  }

  /// Roughly the stretch of a tensor of `size` that these tiles need and earlier ones did not.
  Range stretch(Range tiles, Index size) const {
    const Index each = size / count;
    return {(tiles.begin + across) * each, (tiles.end + across + across / 4) * each};
  }

  Index down, across, count;
};

/// A matrix of tiles by channels for each point, in a thread's part of the workspace.
struct Points {
  Points(Index tiles, Index channels) : row(round_up(channels, kLanes)) {
    // Strides of an odd number of cache lines spread a column over all the sets of the cache.
    if (row % (8 * kLine) == 0) row += kLine;
    point = round_up(tiles * row, 2 * kLine) + kLine;
  }
  Index size() const { return kPoints * point; }

  Index row, point;
  float* values = nullptr;
};

/// Images, and where the squares that are cut from them start relative to the tiles.
struct Squares {
  const float* images;
  ImageShape shape;
  Offset padding;
  const float* black;  ///< zeros, for a pixel outside the image
};

/// Transforms the square of each of `tiles` into `points`.
template <class Transform>
HWY_NOINLINE void to_points(const Squares& squares, const Tiling& tiling, Range tiles,
                            const Points& points) {
  constexpr int kSide = Transform::From::kSize;
  const float* images = squares.images;
  const ImageShape shape = squares.shape;
  const Offset padding = squares.padding;
  const Index stride = points.point;
  Index offsets[kSide * kSide];
  for (Index i = 0; i < kSide * kSide; ++i)
    offsets[i] = (i / kSide * shape.width + i % kSide) * shape.channels;

  Tiling::Place place = tiling.place(tiles.begin);
  for (Index t = 0; t < tiles.size(); ++t, tiling.advance(place)) {
    const Index top = place.top - padding.height;
    const Index left = place.left - padding.width;
    const Index corner =
        ((place.sample * shape.height + top) * shape.width + left) * shape.channels;
    const float* pixels[kSide * kSide];
    for (Index i = 0; i < kSide * kSide; ++i) pixels[i] = images + corner + offsets[i];
    const auto black_row = [&](Index i) {
      unrolled<kSide>([&](auto j) { pixels[i * kSide + j] = squares.black; });
    };
    const auto black_column = [&](Index j) {
      unrolled<kSide>([&](auto i) { pixels[i * kSide + j] = squares.black; });
    };
    for (Index i = 0; i < std::min<Index>(kSide, -top); ++i) black_row(i);
    for (Index i = std::max<Index>(0, shape.height - top); i < kSide; ++i) black_row(i);
    for (Index j = 0; j < std::min<Index>(kSide, -left); ++j) black_column(j);
    for (Index j = std::max<Index>(0, shape.width - left); j < kSide; ++j) black_column(j);

    sweep({0, shape.channels}, [&](auto lanes) HWY_ATTR {
      float* next = points.values + t * points.row + lanes.at;
      transform<Transform>([&](int i, int j) HWY_ATTR { return lanes.load(pixels[i * kSide + j]); },
                           [&](int /*i*/, int /*j*/, Vector value) HWY_ATTR {
                             hn::Store(value, kFloats, next);
                             next = stepped(next, stride);
                           });
    });
  }
}

}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
