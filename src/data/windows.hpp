#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/draw.hpp"
#include "base/shape.hpp"

namespace covey {

/// The patches that cover a sample, each overlapping the next by half or more. A sample that the
/// network takes whole has one. A window juts out only where it is larger than the sample.
class Windows {
 public:
  Windows(const Shape& sample, const Shape& window);

  Index count() const;
  Draw draw(Index row, Index which) const;

  /// Adds a window's share of its outputs to those of the sample. Where the outputs are maps, its
  /// pixels count the more the nearer they are to its centre. The shares add up to 1.
  void blend(Index which, std::span<const double> outputs, bool are_maps,
             std::span<double> whole) const;

  /// Whether the one window is the sample.
  bool is_whole() const { return sample_ == window_; }

 private:
  /// Where a window lies along one axis.
  struct Stop {
    Index start = 0;
    std::vector<double> shares;  ///< of those of its pixels that lie in the sample
  };
  using Stops = std::array<const Stop*, Placement::kAxes>;

  static std::vector<Stop> stops_along(Index side, Index length);
  Stops stops_of(Index which) const;

  Shape sample_, window_;  ///< as volumes
  std::array<std::vector<Stop>, Placement::kAxes> stops_;
};

}  // namespace covey
