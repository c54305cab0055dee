#pragma once

#include <string>

#include "base/index.hpp"
#include "base/mapping.hpp"

namespace covey {

/// Waits until the script has left a step's batch in the folder, and returns its bytes. The chief
/// tells the script how far the ranks are; see python/covey/feeding/spool.py.
Mapping spooled_batch(const std::string& folder, Index step, bool is_chief);

}  // namespace covey
