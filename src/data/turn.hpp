#pragma once

#include <array>

#include "base/image_shape.hpp"

namespace covey {

/// A way to exchange and mirror the axes of a picture, which are its depth, height and width.
struct Turn {
  std::array<int, 3> from{0, 1, 2};   ///< the axis that each of the result's was
  std::array<bool, 3> is_mirrored{};  ///< likewise for each of the result's

  /// The one that sets a photo upright, by its number in EXIF.
  static Turn of_exif(int orientation) {
    const int turn = (orientation - 1) % 4;
    return {orientation >= 5 ? std::array{0, 2, 1} : std::array{0, 1, 2},
            {false, turn >= 2, turn == 1 || turn == 2}};
  }

  Extent operator()(const Extent& extent) const {
    const std::array sides{extent.depth, extent.height, extent.width};
    return {sides[from[1]], sides[from[2]], sides[from[0]]};
  }

  Turn inverse() const {
    Turn back;
    for (int axis = 0; axis < 3; ++axis) {
      back.from[from[axis]] = axis;
      back.is_mirrored[from[axis]] = is_mirrored[axis];
    }
    return back;
  }

  bool operator==(const Turn&) const = default;
};

}  // namespace covey
