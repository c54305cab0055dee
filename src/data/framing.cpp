#include "data/framing.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace covey {

Index Framing::pixel_at(Index place) const {
  const Index at = place - shift();
  return at < 0 || at >= scaled ? -1 : (2 * at + 1) * length / (2 * scaled);
}

std::array<Framing, 3> framings(const Extent& sample, const Extent& frame, Resize resize) {
  std::array<Framing, 3> axes{{{sample.depth, frame.depth, frame.depth},
                               {sample.height, frame.height, frame.height},
                               {sample.width, frame.width, frame.width}}};
  const auto is_flat = [](const Framing& axis) { return axis.length == 1 && axis.frame == 1; };
  std::vector<double> factors;
  for (const Framing& axis : axes) {
    if (!is_flat(axis)) factors.push_back(static_cast<double>(axis.frame) / axis.length);
  }
  if (resize == Resize::stretch || factors.empty()) return axes;
  double factor = resize == Resize::crop ? std::ranges::max(factors) : std::ranges::min(factors);
  if (resize == Resize::only_pad) factor = std::min(factor, 1.0);
  for (Framing& axis : axes) {
    if (!is_flat(axis)) axis.scaled = std::max<Index>(1, std::llround(factor * axis.length));
  }
  return axes;
}

std::string extent_text(const Extent& extent) {
  return fmt::format("{}", fmt::join(shape_of(with_channels(extent, 1)).spatial(), "x"));
}

Extent enclosing(const Extent& one, const Extent& other) {
  return {std::max(one.height, other.height), std::max(one.width, other.width),
          std::max(one.depth, other.depth)};
}

}  // namespace covey
