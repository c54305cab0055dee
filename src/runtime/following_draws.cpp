#include "runtime/following_draws.hpp"

#include <array>
#include <cmath>

namespace covey {
namespace {

/// How many of an input's pixels there are to one of the leading input, along each axis.
using Ratios = std::array<double, Placement::kAxes>;

// Measured from the sample's edge, half a pixel before the first, places only differ by the ratio.
Placement scaled(const Placement& lead, const Ratios& ratios) {
  Placement own;
  for (int i = 0; i < Placement::kAxes; ++i) {
    own.shift[i] = (lead.shift[i] + 0.5) * ratios[i] - 0.5;
    for (int j = 0; j < Placement::kAxes; ++j) {
      own.matrix[i][j] = lead.matrix[i][j] * ratios[i] / ratios[j];
      own.shift[i] += (own.matrix[i][j] - lead.matrix[i][j] * ratios[i]) / 2;
    }
  }
  return own;
}

}  // namespace

Draw following(Draw draw, const Shape& lead, const Shape& own) {
  Distortion& distortion = draw.distortion;
  if (own.rank() != lead.rank() || own.pixels() == 1) {
    distortion = {};
    return draw;
  }

  Ratios ratios{};
  for (int axis = 0; axis < Placement::kAxes; ++axis)
    ratios[axis] =
        static_cast<double>(own.widened(4)[axis]) / static_cast<double>(lead.widened(4)[axis]);
  distortion.placement = scaled(distortion.placement, ratios);
  const auto scale = [&](std::int32_t& pixels, int axis) {
    pixels = static_cast<std::int32_t>(std::lround(pixels * ratios[axis]));
  };
  scale(distortion.erase_top, Placement::kRow);
  scale(distortion.erase_height, Placement::kRow);
  scale(distortion.erase_left, Placement::kColumn);
  scale(distortion.erase_width, Placement::kColumn);
  return draw;
}

}  // namespace covey
