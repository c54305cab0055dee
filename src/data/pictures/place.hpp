#pragma once

#include <array>

#include "data/space.hpp"
#include "data/turn.hpp"

namespace covey {

/// Where the pixels of a picture lie: in the body for a scan, and on the earth for a map.
struct Place {
  using Point = std::array<double, 3>;

  Point origin{};  ///< of the first pixel's centre
  /// From one pixel to the next along the depth, the height and the width.
  std::array<Point, 3> steps{};
  bool is_of_scan = false;  ///< whose points are millimetres to the right, the front and the top
  bool is_stated = true;    ///< or else only the lengths of the steps are known

  /// The turn after which each axis runs most nearly along that of the points. An axis of one pixel
  /// becomes the depth.
  Turn upright(const Extent& extent) const;
  /// That of the picture once it is turned.
  Place turned(const Turn& turn, const Extent& extent) const;
  Spacing spacing(const Extent& extent) const;
  /// How far the same pixel of two pictures lies apart at the most, in pixels.
  double distance_to(const Place& other, const Extent& extent) const;
};

}  // namespace covey
