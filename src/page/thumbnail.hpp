#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/field.hpp"
#include "base/image_shape.hpp"
#include "page/colour_scale.hpp"

namespace covey {

/// A small picture of one sample: an image, a slice of a volume, or the curves of a series.
class Thumbnail {
 public:
  struct View {
    Index longest_side = 80;
    std::optional<Index> slice;        ///< else the middle one
    std::optional<ColourScale> scale;  ///< else grey, over the range of the values
  };

  /// Three channels are red, green and blue, and any other number are averaged. A value that
  /// is NaN leaves a transparent gap.
  Thumbnail(std::span<const double> values, const Shape& shape, const View& view);
  /// Bytes are shown as they are.
  static Thumbnail of_row(const Field& field, Index row, View view);

  /// Lays a colour over each pixel of the sample whose class is above 0. NaN leaves a gap.
  Thumbnail tinted(std::span<const double> classes) const;
  /// That colour, as "#rrggbb".
  static std::string tint_of(Index class_index);

  bool has_gaps() const { return std::ranges::count(gaps_, true) > 0; }
  /// In base64.
  std::string png() const;

 private:
  void plot(std::span<const double> values, const ColourScale& scale);
  void shrink(std::span<const double> values, const ColourScale& scale);
  /// Of the values that one of its own stands for, as a share of the scale. NaN if they all are.
  double mean_at(Index i, std::span<const double> values, const ColourScale& scale) const;

  ImageShape from_, to_;
  Index slice_;
  std::vector<std::uint8_t> pixels_;
  std::vector<bool> gaps_;  ///< for each pixel
};

}  // namespace covey
