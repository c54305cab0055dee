#pragma once

#include <cstdio>

#include "data/arrays/byte_stream.hpp"
#include "data/pictures/picture.hpp"

namespace covey {

/// One kind of image file. Each has a source file of its own.
struct PictureFormat {
  bool (*begins)(std::string_view first_bytes);
  Picture (*read)(const std::string& path, Reading reading);
  /// Writes a mask for the image file `like`. Null if the format is lossy.
  void (*write)(const std::string& path, const Picture& mask, const std::string& like) = nullptr;
  Type widest_type = Type::u8;  ///< that it writes
  Index most_channels = 3;
};

extern const PictureFormat kJpeg, kPng, kTiff, kBmp, kWebp, kGif, kNifti;

/// Refuses a file of none.
const PictureFormat& format_of(const std::string& path);

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
OpenFile open_picture_file(const std::string& path);

/// Turns a picture of indices into one of their colours, which is grey if those all are. Indices
/// beyond the palette are black.
void apply_palette(Picture& picture, std::span<const Colour> palette, const std::string& path);
bool is_grey(std::span<const Colour> palette);

/// The orientation, from 1 to 8, in an EXIF block from its TIFF header on. 1 if it gives none.
int exif_orientation(std::span<const std::uint8_t> exif);

}  // namespace covey
