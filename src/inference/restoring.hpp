#pragma once

#include <vector>

#include "data/collections/picture_arrays.hpp"
#include "objective/objective.hpp"

namespace covey {

/// The way back from the pixels that a network got to those of one image file. They are those of a
/// scan as it is stored, and those of a photo as it is shown.
class Restoring {
 public:
  Restoring(const PreparedPictures& pictures, Index sample);

  const Route& route() const { return route_; }
  /// Whether the file says where its pixels lie in space.
  bool has_place() const { return has_place_; }
  Extent extent() const { return back_(route_.upright); }

  /// The prediction for each of the file's pixels, from the estimate for each of the network's.
  std::vector<float> prediction(const Objective& objective, std::vector<double> estimate) const;

 private:
  /// One channel of a map, on the upright file.
  std::vector<float> plane(std::span<const double> map, Index channel) const;
  std::vector<float> likeliest(std::span<const double> probabilities) const;

  Route route_;
  Turn back_;
  bool has_place_;
};

}  // namespace covey
