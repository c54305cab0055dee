#pragma once

#include "base/error.hpp"
#include "base/index.hpp"

namespace covey {

/// Ends a run whose numbers are no longer finite; `what` says which.
[[noreturn]] void diverged(const std::string& what, Index step);
bool is_divergence(const Error& error);

}  // namespace covey
