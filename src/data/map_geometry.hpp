#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/draw.hpp"
#include "base/shape.hpp"

namespace covey {

/// How the map that a network gives lies on its input. The two have the same centre, but the map's
/// pixels may be finer or coarser, and it may leave a margin. The default is pixel for pixel.
///
/// Axes are counted as in a Placement, and a `sample` is the shape of an input with its channels.
struct MapGeometry {
  Shape input, output;  ///< the sides of both in the network, unless they are the same
  /// For each side, how many of the input's pixels there are to one of the map's. It is empty if
  /// the map's pixels belong to no place, as after a dense layer.
  std::vector<double> steps;

  bool is_plain() const { return output.rank() == 0; }
  /// Whether the map moves with the input.
  bool is_tied() const { return is_plain() || !steps.empty(); }
  bool has_margins() const;
  PixelGrid grid() const;
  /// The least move of the input along an axis that moves the map by whole pixels.
  Index grain(int axis) const;

  /// Those of a sample's map. Refuses a sample that windows of the network's size cannot cover.
  Shape sides_for(const Shape& sample) const;
  /// The pixel of a sample that is nearest to this one of its map, which must be tied.
  Index input_pixel(Index pixel, const Shape& sample) const;
  /// "maps of 8x8 for the middle 16x16 of 20x20 pixels"
  std::string text() const;

  bool operator==(const MapGeometry&) const = default;
};

/// For each output of a network, that of its map if it is one.
using MapGeometries = std::vector<std::optional<MapGeometry>>;

/// The least grain that suits them all.
Index common_grain(const MapGeometries& maps, int axis);

}  // namespace covey
