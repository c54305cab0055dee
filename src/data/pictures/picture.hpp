#pragma once

#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include "data/image_form.hpp"

namespace covey {

/// An image file: grey or RGB, of 8 or 16 bits. Transparency is dropped.
struct Picture {
  static constexpr Index kMostPixels = Index{1} << 28;

  ImageForm form;
  int orientation = 1;                  ///< EXIF's number for the turn that sets it upright
  std::unique_ptr<std::byte[]> pixels;  ///< null if only the header was read

  /// Refuses a picture past the limit.
  void check_size(const std::string& path) const;
  /// Its height and width once it is upright.
  Extent extent() const;
};

enum class Reading : std::uint8_t { header, whole };

/// Reads a JPEG or PNG, which is told by its contents. Refuses any other file, and one that is
/// damaged or cut short.
Picture read_picture(const std::string& path, Reading reading);
/// Whether a file begins as those do.
bool is_picture(const std::string& path);

Picture read_jpeg(std::FILE* file, const std::string& path, Reading reading);
Picture read_png(std::FILE* file, const std::string& path, Reading reading);

/// The orientation, from 1 to 8, in an EXIF block from its TIFF header on. 1 if it gives none.
int exif_orientation(std::span<const std::uint8_t> exif);

/// Whether an orientation exchanges height and width.
constexpr bool is_sideways(int orientation) { return orientation >= 5; }

}  // namespace covey
