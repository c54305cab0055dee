#pragma once

#include <algorithm>
#include <vector>

#include "kernels/ops.hpp"

namespace covey::cpu {

/// One image at a time with a black border around it, so that a window never needs clipping and
/// each of its taps is a fixed distance from its corner.
class Frame {
 public:
  /// `reach` is how far windows go, counted from the image's first pixel.
  Frame(const ImageShape& image, const Offset& before, const Extent& reach)
      : image_(image),
        before_(before),
        line_((before.width + std::max(image.width, reach.width)) * image.channels),
        size_(round_up((before.height + std::max(image.height, reach.height)) * line_, 16)) {}

  /// For the input of a convolution.
  explicit Frame(const op::Sliding& s)
      : Frame(s.in, s.window.padding,
              {s.window.row(s.out.height - 1, s.window.kernel.height - 1) + 1,
               s.window.column(s.out.width - 1, s.window.kernel.width - 1) + 1}) {}

  Index size() const { return size_; }
  Index distance(Index down, Index across) const { return down * line_ + across * image_.channels; }
  /// Where a pixel lies, in the image's own rows and columns.
  Index at(Index row, Index column) const {
    return distance(row + before_.height, column + before_.width);
  }

  /// Where each weight of a filter finds its value, in the window of the first output pixel.
  std::vector<Index> taps(const Window& window) const {
    std::vector<Index> offsets;
    for (Index tap = 0; tap < window.kernel.area(); ++tap) {
      const Index pixel =
          at(window.row(0, tap / window.kernel.width), window.column(0, tap % window.kernel.width));
      for (Index c = 0; c < image_.channels; ++c) offsets.push_back(pixel + c);
    }
    return offsets;
  }

  /// Copies sample `n` into `framed`, whose border must be zero already.
  void fill(const float* images, Index n, float* framed) const {
    const Index length = image_.width * image_.channels;
    for (Index row = 0; row < image_.height; ++row) {
      std::copy_n(images + n * image_.size() + row * length, length, framed + at(row, 0));
    }
  }

 private:
  ImageShape image_;
  Offset before_;
  Index line_, size_;
};

}  // namespace covey::cpu
