#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/box.hpp"
#include "data/map_geometry.hpp"

namespace covey {

/// The patches that cover a sample, so that each one's maps overlap the next one's by half or more.
/// A sample that the network takes whole has one. A window juts out only where it is larger than
/// the sample.
class Windows {
 public:
  /// Refuses a sample whose maps they cannot cover.
  Windows(const Shape& sample, const Shape& window, const MapGeometries& maps);

  Index count() const;
  Box box(Index which) const;
  /// Adds a window's share of the values of one output to those of the sample. In a map, its pixels
  /// count the more the nearer they are to its centre. The shares add up to 1.
  void blend(Index which, std::size_t output, std::span<const double> values,
             std::span<double> whole) const;

 private:
  /// Where a window's map lies in the sample's, along one axis.
  struct Stop {
    Index start = 0;
    std::vector<double> shares;  ///< of those of its pixels that lie in the sample
  };
  struct Map {
    Shape sample, window;  ///< the sides of both, as volumes
    std::array<std::vector<Stop>, Placement::kAxes> stops;
  };

  static std::vector<Stop> stops_along(std::span<const Index> starts, double step, Index side,
                                       Index length);
  /// Its place among the windows along each axis.
  std::array<Index, Placement::kAxes> place_of(Index which) const;

  Shape sides_;  ///< of a window
  std::array<std::vector<Index>, Placement::kAxes> starts_;
  std::vector<std::optional<Map>> maps_;
};

}  // namespace covey
