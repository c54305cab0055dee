#pragma once

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"
#include "kernels/pointwise.hpp"

namespace covey::cuda::device {

/// Calls `take(lane, the function's derivatives)` for each lane of x.
template <class Take>
COVEY_PORTABLE void for_each_lane(const op::Pointwise& function, const Loaded& x, Take take) {
  const auto parameter = static_cast<float>(function.parameter);
  op::with_formula(function.kind, [&](auto formula) {
    COVEY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) take(lane, formula.at(x[lane], parameter));
  });
}

struct Activate {
  op::Pointwise function;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    Pack<float> results{};
    for_each_lane(function, x.load(pack), [&](int lane, auto f) { results[lane] = f.value; });
    y.store(pack, results);
  }
};

inline Activate work_for(const op::Activate& o) {
  return {.function = o.function, .x = o.x, .y = o.y};
}

struct ActivateBackward {
  op::Pointwise function;
  Values x, dy, dx;

  COVEY_PORTABLE Index threads() const { return dx.packs(); }

  COVEY_PORTABLE void operator()(Index pack) const {
    const Loaded gradients = dy.load(pack);
    Pack<float> results{};
    for_each_lane(function, x.load(pack),
                  [&](int lane, auto f) { results[lane] = gradients[lane] * f.slope; });
    dx.store(pack, results);
  }
};

inline ActivateBackward work_for(const op::ActivateBackward& o) {
  return {.function = o.function, .x = o.x, .dy = o.dy, .dx = o.dx};
}

}  // namespace covey::cuda::device
