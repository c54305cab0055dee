#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/field.hpp"
#include "base/image_shape.hpp"

namespace covey {

/// A small picture of one sample: an image, a slice of a volume, or the curves of a series.
class Thumbnail {
 public:
  struct View {
    Index longest_side = 80;
    std::optional<Index> slice;  ///< else the middle one
    std::optional<std::pair<double, double>>
        range;  ///< from black to white; else that of the values
  };

  /// Three channels are red, green and blue, and any other number are averaged to grey.
  Thumbnail(std::span<const double> values, const Shape& shape, const View& view);
  /// Bytes are shown as they are.
  static Thumbnail of_row(const Field& field, Index row, View view);

  /// Lays a colour over each pixel of the sample whose class is above 0.
  Thumbnail tinted(std::span<const double> classes) const;
  /// That colour, as "#rrggbb".
  static std::string tint_of(Index class_index);

  /// In base64.
  std::string png() const;

 private:
  void plot(std::span<const double> values, double least, double most);
  void shrink(std::span<const double> values, double least, double most);

  ImageShape from_, to_;
  Index slice_;
  std::vector<std::uint8_t> pixels_;
};

}  // namespace covey
