#include "data/pictures/conversion.hpp"
#include "data/pictures/picture.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  constexpr Index kMostPixels = 1 << 16;  // larger ones only take longer
  const std::string path = write_files(input, {"picture"}) + "/picture";
  if (read_picture(path, Reading::header).form.shape.pixels() > kMostPixels) return;
  const Picture picture = read_picture(path, Reading::whole);
  const auto length = static_cast<Index>(input.size());
  const ImageForm form{{1 + length % 7, 1 + length % 11, length % 2 == 0 ? 1 : 3}};
  std::vector<std::byte> pixels(form.bytes());
  convert({picture.form, form, picture.orientation, picture.form.white() / form.white()},
          picture.pixels.get(), pixels);
}
