#pragma once

#include "kernels/cpu/stencil.hpp"

namespace covey::cpu {

/// Where a box of pixels begins. It may reach beyond the far ends of the images.
struct Box {
  Range samples;
  Triple corner;
};

/// Cuts a batch into boxes of one shape, which are what a sliding kernel takes through the cache.
class Boxes {
 public:
  /// Their sides are multiples of `unit`. They have up to `most` pixels if that allows, and fewer
  /// where so many `threads` would not have equal shares.
  Boxes(Index batch, const ImageShape& image, const Triple& unit, Index most, int threads,
        Index most_samples = 0);

  Index count() const { return divide_up(batch_, samples_) * volume_of(counts_); }
  Box operator[](Index i) const;

  /// Of a full box.
  Index samples() const { return samples_; }
  const Triple& sides() const { return sides_; }

 private:
  Index batch_, samples_ = 1;
  Triple sides_{}, counts_{1, 1, 1};
};

}  // namespace covey::cpu
