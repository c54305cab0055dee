#pragma once

#include <array>
#include <cstdint>

#include "page/markup.hpp"

namespace covey {

enum class Palette : std::uint8_t {
  grey,      ///< from black to white
  rising,    ///< viridis, from dark blue to yellow
  diverging  ///< from blue through white to red
};
inline constexpr std::array<std::string_view, 3> kPaletteNames{"grey", "rising", "diverging"};

/// The colours that numbers have in a picture.
struct ColourScale {
  Palette palette = Palette::grey;
  double least = 0, most = 1;

  /// How far along it a value lies, from 0 to 1.
  double share_of(double value) const;
  /// Red, green and blue.
  std::array<std::uint8_t, 3> colour_at(double share) const;
  /// A bar of its colours, with the numbers at its ends.
  Markup legend() const;
};

}  // namespace covey
