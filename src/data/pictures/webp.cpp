#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/conversion.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

int orientation_of(const WebPData& data) {
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> parts(WebPDemux(&data),
                                                                   WebPDemuxDelete);
  WebPChunkIterator exif{};
  if (!parts || WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif) == 0) return 1;
  const std::span bytes(exif.chunk.bytes, exif.chunk.size);
  constexpr std::size_t kLabel = 6;  // "Exif" and two zeros, which some writers put first
  return exif_orientation(bytes.size() > kLabel && bytes[0] == 'E' ? bytes.subspan(kLabel) : bytes);
}

Picture read_webp(const std::string& path, Reading reading) {
  const std::string contents = read_file(path, Picture::kMostValues);
  const WebPData data{reinterpret_cast<const std::uint8_t*>(contents.data()), contents.size()};
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK) {
    refuse("{} is a WebP that is cut short or damaged", path);
  }
  if (features.has_animation != 0) refuse("{} is an animation", path);
  Picture picture{{{features.height, features.width, 3}}, orientation_of(data)};
  picture.had_alpha = features.has_alpha != 0;
  if (reading == Reading::header) return picture;
  picture.allocate(path);
  const std::span values = picture.values<std::uint8_t>();
  if (WebPDecodeRGBInto(data.bytes, data.size, values.data(), values.size(), 3 * features.width) ==
      nullptr) {
    refuse("{} is a WebP that is cut short or damaged", path);
  }
  return picture;
}

void write_webp(const std::string& path, const Picture& mask, const std::string& /*like*/) {
  const auto height = static_cast<int>(mask.form.shape.height),
             width = static_cast<int>(mask.form.shape.width);
  const ImageForm form{{height, width, 3}};
  std::vector<std::uint8_t> colours(form.bytes());
  convert({mask.form, form}, mask.pixels.get(), std::as_writable_bytes(std::span(colours)));
  std::uint8_t* encoded = nullptr;
  const std::size_t size =
      WebPEncodeLosslessRGB(colours.data(), width, height, 3 * width, &encoded);
  const std::unique_ptr<void, void (*)(void*)> owner(encoded, WebPFree);
  if (size == 0) fail("cannot encode {}", path);
  write_file(path, {reinterpret_cast<const char*>(encoded), size});
}

bool begins_webp(std::string_view start) {
  return start.starts_with("RIFF") && start.size() > 8 && start.substr(8).starts_with("WEBP");
}

}  // namespace

const PictureFormat kWebp{begins_webp, read_webp, write_webp};

}  // namespace covey
