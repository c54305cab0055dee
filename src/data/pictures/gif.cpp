#include <gif_lib.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

/// Reads the first frame.
class GifReader {
 public:
  explicit GifReader(std::string path) : path_(std::move(path)) {
    int error = 0;
    gif_.reset(DGifOpenFileName(path_.c_str(), &error));
    if (!gif_) reject(error);
    GifRecordType record{};
    do {
      check(DGifGetRecordType(gif_.get(), &record));
      if (record == EXTENSION_RECORD_TYPE) skip_extension();
    } while (record == EXTENSION_RECORD_TYPE);
    if (record != IMAGE_DESC_RECORD_TYPE) reject(D_GIF_ERR_NO_IMAG_DSCR);
    check(DGifGetImageDesc(gif_.get()));
  }

  ImageShape shape() const {
    const GifImageDesc& frame = gif_->Image;
    return {std::max(gif_->SHeight, frame.Top + frame.Height),
            std::max(gif_->SWidth, frame.Left + frame.Width)};
  }

  std::vector<Colour> palette() const {
    const ColorMapObject* map =
        gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    if (map == nullptr) reject(D_GIF_ERR_NO_COLOR_MAP);
    std::vector<Colour> colours;
    for (const auto [red, green, blue] : std::span(map->Colors, map->ColorCount))
      colours.push_back({red, green, blue});
    return colours;
  }

  void read_indices(Picture& picture) {
    using Passes = std::vector<std::pair<int, int>>;  // each one's first row and step
    const GifImageDesc& frame = gif_->Image;
    picture.allocate(path_);
    const std::span indices = picture.values<std::uint8_t>();
    std::ranges::fill(indices, 0);
    if (frame.Width == 0) return;
    for (const auto& [first, step] :
         frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (Index y = first; y < frame.Height; y += step) {
        check(DGifGetLine(gif_.get(),
                          &indices[(frame.Top + y) * picture.form.shape.width + frame.Left],
                          frame.Width));
      }
    }
  }

 private:
  void skip_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif_.get(), &code, &block));
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  void check(int status) const {
    if (status == GIF_ERROR) reject(gif_->Error);
  }

  [[noreturn]] void reject(int error) const {
    const char* reason = GifErrorString(error);
    refuse("{} is a GIF that is cut short or damaged: {}", path_, reason != nullptr ? reason : "");
  }

  std::string path_;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif_{
      nullptr, [](GifFileType* gif) { DGifCloseFile(gif, nullptr); }};
};

// Writers drop the greys that an image does not use, so only those of a mask can be relied on.
Picture read_gif(const std::string& path, Reading reading) {
  GifReader reader(path);
  Picture picture{{reader.shape()}};
  const std::vector<Colour> palette = reader.palette();
  if (reading != Reading::header) reader.read_indices(picture);
  if (reading != Reading::labels || is_grey(palette)) apply_palette(picture, palette, path);
  return picture;
}

void write_gif(const std::string& path, const Picture& mask, const std::string& /*like*/) {
  const auto height = static_cast<int>(mask.form.shape.height),
             width = static_cast<int>(mask.form.shape.width);
  std::array<GifColorType, 256> greys{};
  for (GifByteType level = 0; GifColorType& grey : greys)
    grey.Red = grey.Green = grey.Blue = level++;
  const ColorMapObject palette{greys.size(), 8, false, greys.data()};
  GifFileType* gif = EGifOpenFileName(path.c_str(), false, nullptr);
  if (gif == nullptr) cannot_write(path);
  const bool is_written =
      EGifPutScreenDesc(gif, width, height, 8, 0, &palette) == GIF_OK &&
      EGifPutImageDesc(gif, 0, 0, width, height, false, nullptr) == GIF_OK &&
      EGifPutLine(gif, mask.values<GifPixelType>().data(), width * height) == GIF_OK;
  if (EGifCloseFile(gif, nullptr) != GIF_OK || !is_written) cannot_write(path);
}

}  // namespace

const PictureFormat kGif{[](std::string_view start) { return start.starts_with("GIF8"); }, read_gif,
                         write_gif, Type::u8, 1};

}  // namespace covey
