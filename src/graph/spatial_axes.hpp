#pragma once

#include "graph/declaration.hpp"

/// Attributes that have something for each spatial axis.
namespace covey {

/// The shape of the first input, where a flat vector counts as a single pixel.
Shape spatial_input(const Declaration& declaration);

/// An item for each axis, or one for all.
std::vector<Property> per_axis(const Property& value, int axes);

/// A number for each axis, or one for all.
Shape read_lengths(const Property& value, int axes, Index least);

/// A length at both ends of each axis.
struct Margins {
  Shape before, after;
};

/// Like lengths, of which each may also be [before, after].
Margins read_margins(const Property& value, int axes);

}  // namespace covey
