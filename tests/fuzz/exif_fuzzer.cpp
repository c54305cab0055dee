#include "data/pictures/picture_formats.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  const int orientation = exif_orientation(input);
  require(orientation >= 1 && orientation <= 8);
}
