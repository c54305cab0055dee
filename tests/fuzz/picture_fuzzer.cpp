#include "data/conversion.hpp"
#include "data/pictures/mask_file.hpp"
#include "data/pictures/picture.hpp"
#include "tests/fuzz/harness.hpp"

void covey::fuzz::try_input(std::span<const std::uint8_t> input) {
  constexpr Index kMostValues = 1 << 16;  // larger ones only take longer
  const std::string path = write_files(input, {"picture"}) + "/picture";
  if (read_picture(path, Reading::header).form.shape.size() > kMostValues) return;
  read_mask(path);
  const Picture picture = read_picture(path, Reading::whole);
  const auto length = static_cast<Index>(input.size());
  const ImageForm form{{1 + length % 7, 1 + length % 11, length % 2 == 0 ? 1 : 3}, Type::f32};
  if (!converts_channels(picture.form.shape.channels, form.shape.channels)) return;
  std::vector<std::byte> pixels(form.bytes());
  convert({picture.form, form,
           picture.place ? picture.place->upright(picture.extent())
                         : Turn::of_exif(picture.orientation),
           picture.form.white(), static_cast<Resize>(length % 4)},
          picture.pixels.get(), pixels);
}
