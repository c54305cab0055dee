#pragma once

#include <algorithm>
#include <vector>

#include "kernels/ops.hpp"

namespace covey::cpu {

/// What the windows of one output slice read, with a black border around it. So a window never
/// needs clipping, and each of its taps is a fixed distance from its corner.
class Frame {
 public:
  /// For images. `reach` is how far windows go, counted from the image's first pixel.
  Frame(const ImageShape& image, const Offset& before, const Extent& reach)
      : image_(image),
        window_{.padding = before},
        line_((before.width + std::max(image.width, reach.width)) * image.channels),
        plane_(round_up((before.height + std::max(image.height, reach.height)) * line_, 16)) {}

  /// For the input of a convolution.
  explicit Frame(const op::Sliding& s)
      : Frame(s.in, s.window.padding,
              {s.window.row(s.out.height - 1, s.window.kernel.height - 1) + 1,
               s.window.column(s.out.width - 1, s.window.kernel.width - 1) + 1}) {
    window_ = s.window;
    out_depth_ = s.out.depth;
  }

  Index size() const { return window_.kernel.depth * plane_; }
  Index distance(Index down, Index across) const { return down * line_ + across * image_.channels; }
  /// Where a pixel lies, in the image's own rows and columns.
  Index at(Index row, Index column) const {
    return distance(row + window_.padding.height, column + window_.padding.width);
  }

  /// Where each weight of a filter finds its value, in the window of the first output pixel.
  std::vector<Index> taps() const {
    const Extent kernel = window_.kernel;
    std::vector<Index> offsets;
    for (Index tap = 0; tap < kernel.volume(); ++tap) {
      const Index pixel =
          tap / kernel.area() * plane_ + at(window_.row(0, tap / kernel.width % kernel.height),
                                            window_.column(0, tap % kernel.width));
      for (Index c = 0; c < image_.channels; ++c) offsets.push_back(pixel + c);
    }
    return offsets;
  }

  /// For output slice `n` of the whole batch. The border of `framed` must be zero already.
  void fill(const float* images, Index n, float* framed) const {
    const Index length = image_.width * image_.channels;
    const float* sample = images + n / out_depth_ * image_.size();
    for (Index tap = 0; tap < window_.kernel.depth; ++tap, framed += plane_) {
      const Index slice = window_.slice(n % out_depth_, tap);
      if (slice < 0 || slice >= image_.depth) {
        std::fill_n(framed, plane_, 0.0F);
        continue;
      }
      for (Index row = 0; row < image_.height; ++row)
        std::copy_n(sample + (slice * image_.height + row) * length, length, framed + at(row, 0));
    }
  }

 private:
  ImageShape image_;
  Window window_;
  Index out_depth_ = 1;
  Index line_, plane_;
};

}  // namespace covey::cpu
