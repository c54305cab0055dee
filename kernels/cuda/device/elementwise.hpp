#pragma once

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

namespace covey::cuda::device {

/// op::Combine, with a bias for each channel as well. With only x and y it converts between types.
struct Combine {
  Values x, bias, addend, gate;
  bool relu = false;
  Values y;

  COVEY_PORTABLE Index threads() const { return y.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded values = x.load(pack);
    const Loaded added = addend.load(pack);
    const Loaded open = gate.load(pack);
    const Pack<int> channel = bias ? channels_of(pack, bias.size()) : Pack<int>{};
    Pack<float> sum{};
    for (int lane = 0; lane < kLanes; ++lane) {
      sum[lane] = values[lane];
      if (bias) sum[lane] += bias[channel[lane]];
      sum[lane] += added[lane];
      if (gate && !(open[lane] > 0)) sum[lane] = 0;
      if (relu) sum[lane] = rectify(sum[lane]);
    }
    y.store(pack, sum);
  }
};

inline Combine work_for(const op::Combine& o) {
  return {.x = o.x, .addend = o.merge.addend, .gate = o.merge.gate, .relu = o.relu, .y = o.y};
}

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
