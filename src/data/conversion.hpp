#pragma once

#include <optional>
#include <span>

#include "data/framing.hpp"
#include "data/image_form.hpp"

namespace covey {

/// What is to become of an image or a volume.
struct Conversion {
  ImageForm from, to;
  int orientation = 1;  ///< EXIF's, of `from`
  double divisor = 1;   ///< of each value
  Resize resize = Resize::stretch;
  /// For a mask, whose values are never mixed: the one that it is padded with.
  std::optional<double> mask_padding;

  bool changes_nothing() const { return from == to && orientation == 1 && divisor == 1; }
};

/// Whether an orientation exchanges height and width.
constexpr bool is_sideways(int orientation) { return orientation >= 5; }

/// Whether `convert` can make images with `to` channels of those with `from`.
bool converts_channels(Index from, Index to);

/// Turns an image upright and resizes it with Pillow's bilinear filter, which is antialiased. It is
/// padded with zeros. Colour becomes grey by the weights of ITU-R 601, and a fourth channel is
/// dropped.
void convert(const Conversion& conversion, const std::byte* pixels, std::span<std::byte> result);

}  // namespace covey
