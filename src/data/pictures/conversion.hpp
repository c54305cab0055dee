#pragma once

#include <span>

#include "data/image_form.hpp"

namespace covey {

/// What is to become of an image.
struct Conversion {
  ImageForm from, to;
  int orientation = 1;  ///< EXIF's, of `from`
  double divisor = 1;   ///< of each value
};

/// Whether `convert` can make images with `to` channels of those with `from`.
bool converts_channels(Index from, Index to);

/// Turns an image upright and stretches it to its new size with Pillow's bilinear filter, which is
/// antialiased. Colour becomes grey by the weights of ITU-R 601, and a fourth channel is dropped.
void convert(const Conversion& conversion, const std::byte* pixels, std::span<std::byte> result);

}  // namespace covey
