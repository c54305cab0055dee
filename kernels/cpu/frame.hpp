#pragma once

#include "kernels/cpu/boxes.hpp"
#include "kernels/cpu/chain.hpp"

namespace covey::cpu {

/// Memory for a frame, which remembers where it is padded already.
struct Canvas {
  float* values = nullptr;
  std::array<Range, 3> inside{};
  Index samples = 0;
};

/// Where the pixels that a box reaches lie in a thread's memory, with padding for those outside the
/// image. So a window never needs clipping, and each tap is a fixed distance from its corner.
class Frame {
 public:
  /// For boxes of so many samples with these sides, and for up to so many channels at a time.
  Frame(const ImageShape& image, Index samples, const Triple& sides, const Reach& reach,
        Index pitch);

  Index size() const { return round_up(samples_ * volume_of(sides_) * pitch_, kLine); }
  Index pitch() const { return pitch_; }
  /// From a pixel to another that is so far on.
  Index distance(const Triple& apart) const {
    return ((apart[0] * sides_[1] + apart[1]) * sides_[2] + apart[2]) * pitch_;
  }
  /// From the corner of a window to this tap.
  Index distance_to(const Stencil::Tap& tap) const;
  /// Of `counts` windows along each axis of each sample, which begin `step` apart.
  Offsets corners(const Triple& counts, const Triple& step) const;

  void fill(const Chain& from, const Box& box, Range channels, Canvas& canvas, Worker& worker,
            float padding = 0) const;
  /// The reverse, for the pixels within the image.
  void drain(const Chain& to, const Box& box, Range channels, float* values, Worker& worker) const;
  void foresee(const Chain& chain, const Box& box, Range channels, Lookahead& ahead,
               const Chain* beside = nullptr) const;

 private:
  /// Where a box's frame begins in the image, and which of its places lie within that.
  struct Overlap {
    Triple origin;
    std::array<Range, 3> inside;
  };
  /// Some rows of one plane: `count` of `length` pixels, `step` apart in the tensor.
  struct Lines {
    Index pixel, length, count, step;
    Rows rows;  ///< in the frame, each as one

    Range pixels(Index first, Index some) const {
      return {pixel + first * step, pixel + first * step + some * length};
    }
  };

  Overlap overlap_of(const Box& box) const;
  template <class Visit>
  void for_each_plane(const Box& box, const Overlap& overlap, float* values,
                      const Visit& visit) const;
  Index lines_at_once(const Lines& lines, const Chain& chain) const;
  void pad(const Overlap& overlap, Index samples, float padding, float* values) const;

  ImageShape image_;
  Reach reach_;
  Index samples_, pitch_;
  Triple sides_{};
  FloatLoops loops_ = float_loops();
};

}  // namespace covey::cpu
