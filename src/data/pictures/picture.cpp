#include "data/pictures/picture.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include <cstring>
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/framing.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture_formats.hpp"

namespace covey {
namespace {

void require_finite(const Picture& picture, const std::string& path) {
  with_pixel_type(picture.form.type, [&]<class T>(T) {
    if (std::is_integral_v<T> || std::ranges::none_of(picture.values<T>(), [&](T x) {
          return std::isinf(x) && x != picture.nodata;
        }))
      return;
    refuse("{} has a pixel that is infinite", path);
  });
}

}  // namespace

void Picture::check_size(const std::string& path) const {
  const Shape shape = shape_of(form.shape, 3);
  if (std::ranges::min(shape) < 1) refuse("{} has no pixels", path);
  if (shape.spatial().size<double>() <= kMostPixels && shape.size<double>() <= kMostValues) return;
  refuse("{} is {}, which is past the limit of {} pixels and {} values", path,
         fmt::format("{}", fmt::join(shape_of(form.shape), "x")), with_commas(kMostPixels),
         with_commas(kMostValues));
}

void Picture::allocate(const std::string& path) {
  check_size(path);
  pixels = std::make_unique_for_overwrite<std::byte[]>(form.bytes());
}

Extent Picture::extent() const { return extent_of(form.shape); }

bool Picture::has_gaps() const {
  return (nodata || form.type >= Type::f32) && with_pixel_type(form.type, [&]<class T>(T) {
           return std::ranges::any_of(values<T>(), [&](T value) { return is_missing(value); });
         });
}

void Picture::drop_last_channel() {
  const std::size_t each = size_of(form.type), kept = --form.shape.channels * each;
  for (Index pixel = 1; pixels && pixel < form.shape.pixels(); ++pixel)
    std::memmove(&pixels[pixel * kept], &pixels[pixel * (kept + each)], kept);
  has_alpha_band = false;
  had_alpha = true;
}

void Picture::set(Index first, Index step, std::span<const double> numbers) const {
  with_pixel_type(form.type, [&]<class T>(T) {
    const std::span<T> all = values<T>();
    for (const double number : numbers)
      all[std::exchange(first, first + step)] = static_cast<T>(number);
  });
}

const PictureFormat& format_of(const std::string& path) {
  const Contents contents = Contents::of_file(path);
  const std::string start = contents.first_bytes();
  if (start.empty()) refuse("{} is empty", path);
  for (const PictureFormat* format : {&kJpeg, &kPng, &kTiff, &kBmp, &kWebp, &kGif, &kNifti}) {
    if (format->begins(start) && (contents.is_plain || format == &kNifti)) return *format;
  }
  refuse("{} is not a JPEG, PNG, TIFF, BMP, WebP, GIF or NIfTI image", path);
}

OpenFile open_picture_file(const std::string& path) {
  OpenFile file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse("cannot read {}: {}", path, system_message(errno));
  return file;
}

bool is_grey(std::span<const Colour> palette) {
  return std::ranges::all_of(palette, [](const Colour& c) { return c[0] == c[1] && c[1] == c[2]; });
}

void apply_palette(Picture& picture, std::span<const Colour> palette, const std::string& path) {
  const Picture indices{picture.form, 1, std::move(picture.pixels)};
  const Index channels = picture.form.shape.channels = is_grey(palette) ? 1 : 3;
  picture.form.type = Type::u8;
  if (!indices.pixels) return;
  picture.allocate(path);
  with_pixel_type(indices.form.type, [&]<class T>(T) {
    for (auto next = picture.values<std::uint8_t>().begin(); const T value : indices.values<T>()) {
      const auto index = static_cast<std::size_t>(value);
      next =
          std::copy_n((index < palette.size() ? palette[index] : Colour{}).begin(), channels, next);
    }
  });
}

Picture read_picture(const std::string& path, Reading reading) {
  Picture picture = format_of(path).read(path, reading);
  picture.check_size(path);
  if (picture.pixels) require_finite(picture, path);
  return picture;
}

bool is_picture(const std::string& path) {
  try {
    format_of(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool has_picture_ending(const std::string& path) {
  return has_ending(
      path, std::array<std::string_view, 10>{".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp",
                                             ".webp", ".gif", ".nii", ".nii.gz"});
}

}  // namespace covey
