#pragma once

#include "kernels/stages.hpp"

namespace covey::reference {

/// One stage after another, each on all the values.
void run_stages(const op::Pass& pass);

}  // namespace covey::reference
