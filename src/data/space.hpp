#pragma once

#include <array>
#include <string>

namespace covey {

/// The size of a voxel in millimetres, along the depth, the height and the width. An image has 0
/// along its depth.
using Spacing = std::array<double, 3>;

/// What is done to scans as they are read. By default nothing is.
struct Space {
  bool is_turned = false;  ///< so that their axes point to the right, the front and the top
  Spacing spacing{};       ///< that they are resampled to; zeros if they are not

  bool has_spacing() const { return spacing != Spacing{}; }
  /// As --spacing takes it.
  std::string spacing_text() const;

  bool operator==(const Space&) const = default;
};

/// Whether they differ by no more than rounding in a header would explain.
bool are_alike(const Spacing& one, const Spacing& other);

/// A value of --spacing in its plain spelling. Refuses one that makes no sense.
std::string checked_spacing(const std::string& text);
/// For one that is a list. Refuses a length that does not suit the axes.
Spacing spacing_in(const std::string& list, int spatial_axes);

}  // namespace covey
