#include "data/pictures/mask_legend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>

namespace covey {

std::vector<LegendEntry> legend_of(const std::string& path, const Picture& mask) {
  if (mask.form.type != Type::u8 || mask.form.shape.channels != 1) return {};
  const Picture shown = read_picture(path, Reading::whole);
  const Index channels = shown.form.shape.channels;
  if (shown.form.type != Type::u8 || shown.extent() != mask.extent()) return {};
  std::vector<LegendEntry> legend;
  std::bitset<256> is_listed;
  for (const std::uint8_t* pixel = shown.values<std::uint8_t>().data();
       const std::uint8_t label : mask.values<std::uint8_t>()) {
    if (!is_listed[label])
      legend.push_back({{pixel[0], pixel[channels / 2], pixel[channels - 1]}, label});
    is_listed[label] = true;
    pixel += channels;
  }
  return legend;
}

void Legends::add(const std::string& path, std::span<const LegendEntry> legend) {
  for (const auto& [colour, label] : legend) {
    if (conflict_) return;
    if (std::ranges::count(legend, colour, &LegendEntry::colour) > 1) continue;
    const auto& [usual, file] = labels_.try_emplace(colour, label, path).first->second;
    if (usual == label) continue;
    conflict_ = fmt::format(
        "the colour #{:02x}{:02x}{:02x} is the label {} in {}, but {} in {}; if colours stand for "
        "the classes, save all masks as RGB",
        colour[0], colour[1], colour[2], usual, file, label, path);
  }
}

}  // namespace covey
