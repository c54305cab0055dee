#pragma once

#include <array>
#include <vector>

#include "kernels/ops.hpp"

namespace covey::cpu {

/// A number for the slices, the rows and the columns.
using Triple = std::array<Index, 3>;

inline Triple triple_of(const auto& sides) { return {sides.depth, sides.height, sides.width}; }
inline Index volume_of(const Triple& sides) { return sides[0] * sides[1] * sides[2]; }
/// The `i`th place within those sides.
inline Triple place_within(const Triple& sides, Index i) {
  return {i / (sides[1] * sides[2]), i / sides[2] % sides[1], i % sides[2]};
}

/// Which pixels a sliding kernel reads for those that it writes. Along each axis, the outputs from
/// q `period` on read the inputs from q `step` + `least` to q `step` + `most`.
struct Reach {
  Triple period{1, 1, 1}, step{1, 1, 1}, least{}, most{};
};

/// A convolution or a pool, forward or back to its input, as a gathering of taps. Going back
/// through a stride, the pixels of a period differ in the taps that reach them. Taps that would
/// only ever read padding are left out.
struct Stencil {
  struct Tap {
    Index number = 0;  ///< in the filter
    Triple place;      ///< from q `step`
  };
  /// One pixel of each period.
  struct Phase {
    Triple place;
    Range taps;
  };

  static Stencil forward(const op::Sliding& s);
  static Stencil backward(const op::Sliding& s);

  Index batch = 0;
  ImageShape from, to;
  Reach reach;
  std::vector<Tap> taps;
  std::vector<Phase> phases;
};

}  // namespace covey::cpu
