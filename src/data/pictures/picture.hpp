#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include <cmath>
#include <optional>
#include "data/image_form.hpp"
#include "data/pictures/place.hpp"

namespace covey {

using Colour = std::array<std::uint8_t, 3>;

/// What an image file holds: an image or a volume. Missing values are NaN, or `nodata`.
struct Picture {
  static constexpr Index kMostPixels = Index{1} << 28;
  static constexpr Index kMostValues = Index{1} << 30;

  ImageForm form;
  int orientation = 1;                  ///< EXIF's number for the turn that sets it upright
  std::unique_ptr<std::byte[]> pixels;  ///< null if only the header was read
  bool had_alpha = false;               ///< which is dropped
  /// Whether its last channel is marked as transparency, but may well be one more band.
  bool has_alpha_band = false;
  std::optional<Place> place;
  std::optional<double> nodata;

  /// Refuses a picture past the limits.
  void check_size(const std::string& path) const;
  /// Makes room for its pixels, after that check.
  void allocate(const std::string& path);
  /// Its sides as they are stored.
  Extent extent() const;
  bool is_scan() const { return place && place->is_of_scan; }
  bool is_missing(double value) const { return std::isnan(value) || value == nodata; }
  bool has_gaps() const;
  void drop_last_channel();

  template <class T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(pixels.get()), static_cast<std::size_t>(form.shape.size())};
  }
  /// Stores numbers at `first` and then every `step` values.
  void set(Index first, Index step, std::span<const double> numbers) const;
};

/// With `labels`, a palette gives its indices, and no value is rounded or stretched.
enum class Reading : std::uint8_t { header, whole, labels };

/// Reads a JPEG, PNG, TIFF, BMP, WebP, GIF or NIfTI file, which is told by its contents. Refuses
/// any other, one that is damaged or cut short, and one with infinite values.
Picture read_picture(const std::string& path, Reading reading);

/// Whether a file begins as those do.
bool is_picture(const std::string& path);
/// Whether it is called as those are.
bool has_picture_ending(const std::string& path);

}  // namespace covey
