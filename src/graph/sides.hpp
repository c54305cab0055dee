#pragma once

#include "graph/declaration.hpp"

/// Attributes that regroup the values of an array.
namespace covey {

inline constexpr int kMostSampleAxes = 4;

/// Another shape for the first input, with up to `most` sides. One may be -1, which is worked out.
Shape read_sides(const Declaration& declaration, const Property& given, int most);

/// A permutation of `rank` axes. If `given` is null, they stay in order.
Shape read_axes(const Property* given, int rank);

}  // namespace covey
