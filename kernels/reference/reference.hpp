#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace covey {

/// Every operation in float64, written as its formula. The other backends are tested against it.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace covey
