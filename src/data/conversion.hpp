#pragma once

#include <optional>
#include <span>

#include <functional>
#include "data/framing.hpp"
#include "data/image_form.hpp"
#include "data/turn.hpp"

namespace covey {

/// What is to become of an image or a volume.
struct Conversion {
  ImageForm from, to;
  Turn turn;
  double divisor = 1;  ///< of each value
  Resize resize = Resize::stretch;
  /// For a mask, whose values are never mixed: the one that it is padded with.
  std::optional<double> mask_padding;

  /// Changes each value first. It must give one that the type of the result holds.
  std::function<double(double)> recode;

  bool changes_nothing() const { return from == to && turn == Turn{} && divisor == 1 && !recode; }
};

/// Whether `convert` can make images with `to` channels of those with `from`.
bool converts_channels(Index from, Index to);

/// Turns an image and resizes it with Pillow's bilinear filter, which is antialiased. It is
/// padded with zeros. Colour becomes grey by the weights of ITU-R 601, and a fourth channel is
/// dropped.
void convert(const Conversion& conversion, const std::byte* pixels, std::span<std::byte> result);

}  // namespace covey
