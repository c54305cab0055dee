#pragma once

#include "base/shape.hpp"

namespace covey {

/// A length along each spatial axis. Only volumes have a depth.
struct Extent {
  Index height = 1;
  Index width = 1;
  Index depth = 1;

  COVEY_PORTABLE constexpr Index area() const { return height * width; }
  COVEY_PORTABLE constexpr Index volume() const { return depth * area(); }
  bool operator==(const Extent&) const = default;
};

/// A distance along each of them.
struct Offset {
  Index height = 0;
  Index width = 0;
  Index depth = 0;

  bool operator==(const Offset&) const = default;
};

/// The shape of one sample as kernels see it: `depth` slices, each of rows of pixels. Channels vary
/// fastest in memory.
struct ImageShape {
  Index height = 1;
  Index width = 1;
  Index channels = 1;
  Index depth = 1;

  COVEY_PORTABLE constexpr Index pixels() const { return depth * height * width; }
  COVEY_PORTABLE constexpr Index size() const { return pixels() * channels; }
  bool operator==(const ImageShape&) const = default;
};

inline Shape shape_of(const ImageShape& image) {
  const auto [height, width, channels, depth] = image;
  return depth > 1 ? Shape{depth, height, width, channels} : Shape{height, width, channels};
}

/// With so many spatial axes; those that it leaves out have the length 1.
inline Shape shape_of(const ImageShape& image, int spatial_axes) {
  const std::array sides{image.depth, image.height, image.width, image.channels};
  Shape shape;
  for (int axis = 3 - spatial_axes; axis < 4; ++axis) shape.append(sides[axis]);
  return shape;
}

/// A shape of up to three spatial axes: a series is one row, and a vector one pixel.
inline ImageShape as_image(const Shape& shape) {
  const Shape sides = shape.widened(4);
  return {sides[1], sides[2], sides[3], sides[0]};
}

/// How a filter or a pool slides over an image. Whatever it reads outside the image is padding, so
/// the padding at the far end of each axis follows from the size of the output.
struct Window {
  Extent kernel;
  Extent stride;
  Extent dilation;
  Offset padding;  ///< at the near end

  /// The input row that kernel row `tap` reads for output row `out`; it may lie outside the image.
  COVEY_PORTABLE constexpr Index row(Index out, Index tap) const {
    return out * stride.height + tap * dilation.height - padding.height;
  }
  COVEY_PORTABLE constexpr Index column(Index out, Index tap) const {
    return out * stride.width + tap * dilation.width - padding.width;
  }
  COVEY_PORTABLE constexpr Index slice(Index out, Index tap) const {
    return out * stride.depth + tap * dilation.depth - padding.depth;
  }
  bool operator==(const Window&) const = default;
};

}  // namespace covey
