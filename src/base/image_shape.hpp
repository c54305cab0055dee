#pragma once

#include <stdexcept>

#include "base/shape.hpp"

namespace covey {

/// A pair of vertical and horizontal lengths.
struct Extent {
  Index height = 1;
  Index width = 1;

  COVEY_PORTABLE constexpr Index area() const { return height * width; }
  bool operator==(const Extent&) const = default;
};

/// The shape of one picture. Channels vary fastest in memory.
struct ImageShape {
  Index height = 1;
  Index width = 1;
  Index channels = 1;

  COVEY_PORTABLE constexpr Index pixels() const { return height * width; }
  COVEY_PORTABLE constexpr Index size() const { return pixels() * channels; }
  bool operator==(const ImageShape&) const = default;
};

inline Shape shape_of(const ImageShape& image) {
  return Shape{image.height, image.width, image.channels};
}

/// A shape of up to two spatial axes, as a picture: a series is one row, and a vector one pixel.
inline ImageShape as_image(const Shape& shape) {
  if (shape.rank() > 3) throw std::logic_error("a volume was taken for an image");
  const Shape sides = shape.widened(3);
  return {sides[0], sides[1], sides[2]};
}

/// How a filter or a pool slides over an image. Whatever it reads outside the image is padding, so
/// the padding below and to the right follows from the size of the output.
struct Window {
  Extent kernel;
  Extent stride;
  Extent dilation;
  Extent padding{0, 0};  ///< above and to the left

  /// The input row that kernel row `tap` reads for output row `out`; it may lie outside the image.
  COVEY_PORTABLE constexpr Index row(Index out, Index tap) const {
    return out * stride.height + tap * dilation.height - padding.height;
  }
  COVEY_PORTABLE constexpr Index column(Index out, Index tap) const {
    return out * stride.width + tap * dilation.width - padding.width;
  }
  bool operator==(const Window&) const = default;
};

}  // namespace covey
