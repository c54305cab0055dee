#pragma once

#include "base/index.hpp"

namespace covey {

/// bf16 holds every whole number up to this.
inline constexpr Index kWholeInBf16 = 256;

}  // namespace covey
