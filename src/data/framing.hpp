#pragma once

#include <array>
#include <string>

#include "base/image_shape.hpp"

namespace covey {

/// How a sample gets another size. `only_pad` is as `pad`, but enlarges nothing.
enum class Resize : std::uint8_t { stretch, crop, pad, only_pad };
inline constexpr std::array<std::string_view, 4> kResizeNames{"stretch", "crop", "pad", "only-pad"};

/// What that does along one axis: `length` pixels are scaled, and then centred in a frame.
struct Framing {
  Index length = 1, scaled = 1, frame = 1;

  /// Where the first scaled pixel lies in the frame.
  Index shift() const { return (frame - scaled) / 2; }
  /// The place in the frame that is nearest to this pixel. It may be outside.
  Index place_of(Index pixel) const { return (2 * pixel + 1) * scaled / (2 * length) + shift(); }
  /// The pixel that is nearest to this place, or -1 in the padding.
  Index pixel_at(Index place) const;
};

/// Along the depth, the height and the width.
std::array<Framing, 3> framings(const Extent& sample, const Extent& frame, Resize resize);

inline Extent extent_of(const ImageShape& shape) {
  return {shape.height, shape.width, shape.depth};
}
inline ImageShape with_channels(const Extent& extent, Index channels) {
  return {extent.height, extent.width, channels, extent.depth};
}
/// "48x64", or "32x48x64" for a volume.
std::string extent_text(const Extent& extent);
/// The least that holds both.
Extent enclosing(const Extent& one, const Extent& other);

}  // namespace covey
