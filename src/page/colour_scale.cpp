#include "page/colour_scale.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace covey {
namespace {

/// At even distances.
std::span<const std::uint32_t> stops_of(Palette palette) {
  static constexpr std::array<std::uint32_t, 2> kGrey{0x000000, 0xffffff};
  static constexpr std::array<std::uint32_t, 9> kRising{
      0x440154, 0x472c7a, 0x3b518b, 0x2c718e, 0x21908d, 0x27ad81, 0x5cc863, 0xaadc32, 0xfde725};
  static constexpr std::array<std::uint32_t, 5> kDiverging{0x2166ac, 0x92c5de, 0xf7f7f7, 0xf4a582,
                                                           0xb2182b};
  if (palette == Palette::grey) return kGrey;
  return palette == Palette::rising ? std::span<const std::uint32_t>(kRising) : kDiverging;
}

/// With enough digits to tell it from the other end.
std::string end_text(double value, double length) {
  const double more = std::ceil(std::log10(std::abs(value) / length));
  return fmt::format("{:.{}g}", value, more > 0 ? 3 + static_cast<int>(std::min(more, 12.0)) : 3);
}

}  // namespace

double ColourScale::share_of(double value) const {
  const double share = (value - least) / (most - least);
  return std::isfinite(share) ? std::clamp(share, 0.0, 1.0) : 0;
}

std::array<std::uint8_t, 3> ColourScale::colour_at(double share) const {
  const std::span stops = stops_of(palette);
  const double place = share * static_cast<double>(stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  std::array<std::uint8_t, 3> colour{};
  for (int shift = 16; std::uint8_t& part : colour) {
    const double from = stops[below] >> shift & 255, to = stops[below + 1] >> shift & 255;
    part = static_cast<std::uint8_t>(
        std::lround(std::lerp(from, to, place - static_cast<double>(below))));
    shift -= 8;
  }
  return colour;
}

Markup ColourScale::legend() const {
  std::string colours;
  for (const std::uint32_t stop : stops_of(palette)) colours += fmt::format(",#{:06x}", stop);
  return markup(
      "<div class='scale {}'><i style='background:linear-gradient(90deg{})'></i>"
      "<span>{}</span> <span>{}</span></div>",
      kPaletteNames[static_cast<std::size_t>(palette)], colours, end_text(least, most - least),
      end_text(most, most - least));
}

}  // namespace covey
