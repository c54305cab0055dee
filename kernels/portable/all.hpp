#pragma once

#include "kernels/portable/lookup.hpp"
#include "kernels/portable/losses.hpp"
#include "kernels/portable/map.hpp"
#include "kernels/portable/matmul.hpp"
#include "kernels/portable/moments.hpp"
#include "kernels/portable/noise.hpp"
#include "kernels/portable/penalize.hpp"
#include "kernels/portable/reduce.hpp"
#include "kernels/portable/resample.hpp"
#include "kernels/portable/sampling.hpp"
#include "kernels/portable/standardize.hpp"
#include "kernels/portable/sum_runs.hpp"
#include "kernels/portable/trusted_step.hpp"
#include "kernels/portable/update.hpp"
#include "kernels/portable/values.hpp"
#include "kernels/portable/warp.hpp"

namespace covey::portable {

template <class Operation>
concept Portable = requires(const Operation& o) { work_for<HostValues<float>>(o); };

}  // namespace covey::portable
