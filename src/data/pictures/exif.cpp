// EXIF is a small TIFF file: its byte order, the number 42, and the offset of a directory. That is
// a count, and then entries of 12 bytes: a tag, a type, a count and a value.
#include "data/pictures/picture_formats.hpp"

namespace covey {

int exif_orientation(std::span<const std::uint8_t> exif) {
  constexpr std::size_t kOrientationTag = 0x0112;
  constexpr std::size_t kLongType = 4;
  constexpr std::size_t kEntryBytes = 12;
  const bool is_big_endian = !exif.empty() && exif[0] == 'M';
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;  // which is also what lies past the end
    for (std::size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i) {
      value = value << 8 | exif[at + (is_big_endian ? i : bytes - 1 - i)];
    }
    return value;
  };
  if (number(2, 2) != 42) return 1;
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const std::size_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace covey
