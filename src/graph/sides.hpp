#pragma once

#include "graph/declaration.hpp"
#include "kernels/array_ops.hpp"

/// Attributes that regroup the values of an array.
namespace covey {

inline constexpr int kMostSampleAxes = 4;

/// Another shape for the first input, with up to `most` sides. One may be -1, which is worked out.
Shape read_sides(const Declaration& declaration, const Property& given, int most);

/// It may be infinite, as masks are.
double read_number(const Property& given);
/// A list of sides, which may be empty.
Shape read_shape(const Property& given);
/// One of `rank` axes. A negative one counts from the end. If `given` is null, it is the `usual`
/// one.
int read_axis(const Declaration& declaration, const Property* given, int rank, int usual);
op::Along along(const Shape& shape, int axis);

/// A permutation of `rank` axes. If `given` is null, they stay in order.
Shape read_axes(const Property* given, int rank);

}  // namespace covey
