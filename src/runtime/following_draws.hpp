#pragma once

#include "base/draw.hpp"
#include "base/shape.hpp"

namespace covey {

/// The draw for an input of the shape `own`, from that for the leading input. One with the same
/// axes is taken to show the same scene, at any resolution, and so is moved alike. Any other, such
/// as a table, is only mixed with its partner.
Draw following(Draw draw, const Shape& lead, const Shape& own);

}  // namespace covey
