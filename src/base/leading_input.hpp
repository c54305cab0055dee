#pragma once

#include <algorithm>

#include "base/shape.hpp"

namespace covey {

/// The place of the first input that has pixels, or else of the first of all. Patches, windows and
/// maps lie on that one.
template <class Inputs, class ShapeOf>
std::size_t leading_input(const Inputs& inputs, const ShapeOf& shape_of) {
  const auto found =
      std::ranges::find_if(inputs, [&](const auto& input) { return shape_of(input).pixels() > 1; });
  return found == inputs.end() ? 0 : found - inputs.begin();
}

}  // namespace covey
