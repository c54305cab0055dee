#pragma once

#include "kernels/ops.hpp"

/// Convolutions as oneDNN and cuDNN want them described.
namespace covey {

/// `leading`, and then a length for each spatial axis. A planar convolution has two.
template <class Sides>
std::vector<Index> dims_of(const op::Sliding& s, std::vector<Index> leading, const Sides& sides) {
  if (!s.is_planar()) leading.push_back(sides.depth);
  leading.push_back(sides.height);
  leading.push_back(sides.width);
  return leading;
}

/// How far the last window reaches beyond the far end of each axis. Negative if it stops short.
inline Offset overhang(const op::Sliding& s) {
  const Window& w = s.window;
  return {w.row(s.out.height - 1, w.kernel.height - 1) + 1 - s.in.height,
          w.column(s.out.width - 1, w.kernel.width - 1) + 1 - s.in.width,
          w.slice(s.out.depth - 1, w.kernel.depth - 1) + 1 - s.in.depth};
}

}  // namespace covey
