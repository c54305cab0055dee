#pragma once

#include "data/pictures/picture.hpp"

/// Masks as image files. A grey stands for its value. Any other colour stands for the number
/// 1RRRGGGBBB, so that red is 1255000000. Transparency is dropped, and missing labels are NaN.
namespace covey {

Picture read_mask(const std::string& path, std::optional<double> unlabelled = {});

/// Of the grey or the colour that a label stands for: its strongest part.
double brightness_of(double label);

/// How masks of these labels, which are ascending, are written for an image file.
class MaskFile {
 public:
  MaskFile(std::string image, std::span<const Index> labels);

  /// The image's, unless its format is lossy or cannot hold the labels. Then it is .png or .tif.
  const std::string& ending() const { return ending_; }

  /// Takes a label for each pixel of the upright photo, or of the scan as it is stored.
  void write(const std::string& path, const Extent& extent, std::span<const double> mask) const;
  /// Whether there is a file that is as `write` left it.
  static bool is_predicted(const std::string& path);

 private:
  std::string image_;
  ImageForm pixel_;
  void (*write_)(const std::string&, const Picture&, const std::string&);
  std::string ending_;
};

}  // namespace covey
