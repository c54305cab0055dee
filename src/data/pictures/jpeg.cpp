#include "data/pictures/picture_formats.hpp"

// libjpeg's headers need <cstdio> before them, and each other in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>

#include "base/error.hpp"

namespace covey {
namespace {

constexpr int kMostScans = 500;

/// Photoshop's CMYK, which all writers follow, stores 255 for no ink.
void cmyk_to_rgb(std::byte* pixels, Index count) {
  for (Index i = 0; i < count; ++i) {
    const int light = std::to_integer<int>(pixels[4 * i + 3]);
    for (Index c = 0; c < 3; ++c) {
      pixels[3 * i + c] = std::byte((std::to_integer<int>(pixels[4 * i + c]) * light + 127) / 255);
    }
  }
}

class JpegReader {
 public:
  explicit JpegReader(std::string path) : path_(std::move(path)) {
    jpeg_.client_data = this;
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = give_up;
    errors_.emit_message = take_warning;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Picture read_header(std::FILE* file) {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_stdio_src(&jpeg_, file);
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    });
    if (jpeg_.out_color_space == JCS_UNKNOWN) refuse("{} is a JPEG of unknown colours", path_);
    const ImageShape shape{jpeg_.image_height, jpeg_.image_width,
                           jpeg_.num_components == 1 ? 1 : 3};
    return {{shape, Type::u8}, orientation()};
  }

  void read_pixels(Picture& picture) {
    const ImageShape& shape = picture.form.shape;
    const Index row_bytes = shape.width * jpeg_.num_components;
    picture.pixels = std::make_unique_for_overwrite<std::byte[]>(shape.height * row_bytes);
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        auto* row = reinterpret_cast<JSAMPLE*>(&picture.pixels[jpeg_.output_scanline * row_bytes]);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    if (jpeg_.out_color_space == JCS_CMYK) cmyk_to_rgb(picture.pixels.get(), shape.pixels());
  }

 private:
  /// libjpeg fails by a long jump, so `calls` may hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(escape_) == 0) return calls();
    if (errors_.msg_code == JWRN_JPEG_EOF) refuse("{} is cut short", path_);
    if (jpeg_.input_scan_number > kMostScans) refuse("{} has over {} scans", path_, kMostScans);
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    refuse("{} is a JPEG that cannot be read: {}", path_, message.data());
  }

  [[noreturn]] static void give_up(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegReader*>(jpeg->client_data)->escape_, 1);
  }

  /// After these libjpeg would make pixels up. Others, such as stray bytes, are common and
  /// harmless.
  static void take_warning(j_common_ptr jpeg, int /*level*/) {
    for (const int code : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
      if (jpeg->err->msg_code == code) give_up(jpeg);
    }
  }

  /// Each scan of a progressive JPEG is a pass over the whole image, and may take only a few bytes.
  static void limit_scans(j_common_ptr jpeg) {
    if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMostScans) give_up(jpeg);
  }

  int orientation() const {
    constexpr std::string_view kLabel("Exif\0\0", 6);
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view bytes(reinterpret_cast<const char*>(marker->data),
                                   marker->data_length);
      if (!bytes.starts_with(kLabel)) continue;
      return exif_orientation({marker->data + kLabel.size(), bytes.size() - kLabel.size()});
    }
    return 1;
  }

  std::string path_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = limit_scans};
  std::jmp_buf escape_{};
};

Picture read_jpeg(const std::string& path, Reading reading) {
  const OpenFile file = open_picture_file(path);
  JpegReader reader(path);
  Picture picture = reader.read_header(file.get());
  picture.check_size(path);
  if (reading != Reading::header) reader.read_pixels(picture);
  return picture;
}

}  // namespace

const PictureFormat kJpeg{[](std::string_view start) { return start.starts_with("\xFF\xD8\xFF"); },
                          read_jpeg};

}  // namespace covey
