#include <png.h>

#include <bit>
#include <new>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

class PngReader {
 public:
  PngReader(std::FILE* file, std::string path)
      : file_(file),
        path_(std::move(path)),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, ignore_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Picture read_header(Reading reading) {
    bool has_alpha = false;
    guarded([&] {
      png_init_io(png_, file_);
      png_read_info(png_, info_);
      has_alpha = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                  png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
      // To expand makes RGB of palettes, and stretches grey of fewer bits to 8.
      reading == Reading::labels ? png_set_packing(png_) : png_set_expand(png_);
      png_set_strip_alpha(png_);
      if (std::endian::native == std::endian::little) png_set_swap(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    png_uint_32 exif_bytes = 0;
    png_byte* exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_bytes, &exif);
    const ImageShape shape{png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                           png_get_channels(png_, info_)};
    return {.form = {shape, png_get_bit_depth(png_, info_) == 16 ? Type::u16 : Type::u8},
            .orientation = exif_orientation({exif, exif_bytes}),
            .had_alpha = has_alpha};
  }

  void read_pixels(Picture& picture) {
    picture.allocate(path_);
    std::vector<png_byte*> rows(picture.form.shape.height);
    for (std::size_t y = 0; y < rows.size(); ++y) {
      rows[y] = reinterpret_cast<png_byte*>(&picture.pixels[y * png_get_rowbytes(png_, info_)]);
    }
    guarded([&] { png_read_image(png_, rows.data()); });
  }

 private:
  /// libpng fails by a long jump, so `calls` may hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) == 0) return calls();
    if (std::feof(file_) != 0) refuse("{} is cut short", path_);
    refuse("{} is a PNG that cannot be read: {}", path_, problem_);
  }

  [[noreturn]] static void give_up(png_struct* png, const char* problem) {
    static_cast<PngReader*>(png_get_error_ptr(png))->problem_ = problem;
    png_longjmp(png, 1);
  }

  static void ignore_warning(png_struct* /*png*/, const char* /*warning*/) {}

  std::FILE* file_;
  std::string path_;
  std::string problem_;
  png_struct* png_;
  png_info* info_;
};

Picture read_png(const std::string& path, Reading reading) {
  const OpenFile file = open_picture_file(path);
  PngReader reader(file.get(), path);
  Picture picture = reader.read_header(reading);
  if (reading != Reading::header) reader.read_pixels(picture);
  return picture;
}

void write_png(const std::string& path, const Picture& mask, const std::string& /*like*/) {
  const auto& [shape, type] = mask.form;
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(shape.width),
                  .height = static_cast<png_uint_32>(shape.height),
                  .format = type == Type::u16     ? PNG_FORMAT_LINEAR_Y
                            : shape.channels == 3 ? PNG_FORMAT_RGB
                                                  : PNG_FORMAT_GRAY};
  if (png_image_write_to_file(&image, path.c_str(), 0, mask.pixels.get(), 0, nullptr) == 0)
    cannot_write(path);
}

}  // namespace

const PictureFormat kPng{[](std::string_view start) { return start.starts_with("\x89PNG"); },
                         read_png, write_png, Type::u16};

}  // namespace covey
