#pragma once

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

namespace covey::cuda::device {

/// Moves images by `shift` into a frame of another size, which cuts them or adds zeros.
struct Reframe {
  ImageShape from, to;
  Offset shift;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    Place source = Place::of(i, to);
    source.row -= shift.height;
    source.column -= shift.width;
    source.slice -= shift.depth;
    y.set(i, source.inside(from) ? x[source.in(from)] : 0);
  }
};

}  // namespace covey::cuda::device
