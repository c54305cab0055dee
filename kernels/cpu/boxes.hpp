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
  /// Long rows are what memory and the stages are fastest with, and a cube has the least border.
  enum class Form : std::uint8_t { rows, compact, compact_in_one_sample };

  /// Their sides are multiples of `unit`. They have up to `most` pixels if that allows, and fewer
  /// where so many `threads` would not have equal shares.
  Boxes(Index batch, const ImageShape& image, const Triple& unit, Index most, int threads,
        Form form);

  Index count() const { return divide_up(batch_, samples_) * volume_of(counts_); }
  Box operator[](Index i) const;

  /// Of a full box.
  Index samples() const { return samples_; }
  const Triple& sides() const { return sides_; }

 private:
  Index batch_, samples_ = 1;
  Triple sides_{}, counts_{1, 1, 1};
};

/// A border costs little if there is none, or if its pixels have few channels.
inline Boxes::Form form_for(const Stencil& s) {
  const Reach& r = s.reach;
  const auto overlaps = [&](int axis) { return r.most[axis] - r.least[axis] >= r.step[axis]; };
  const bool is_cheap = !(overlaps(0) || overlaps(1)) || 4 * s.from.channels <= s.to.channels;
  return is_cheap ? Boxes::Form::rows : Boxes::Form::compact;
}

}  // namespace covey::cpu
