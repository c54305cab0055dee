#pragma once

#include "tracing/operations.hpp"

namespace covey::tracing {

/// `x * mask` as a dropout, which evaluation leaves out, if the mask is a random one for x alone.
Optional masked(const Value& x, const Value& mask);

}  // namespace covey::tracing
