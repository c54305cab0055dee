#pragma once

#include "base/write_guard.hpp"
#include "data/dataset.hpp"
#include "data/packing/pack_settings.hpp"
#include "data/packing/packed_file.hpp"

namespace covey {

/// What a packed file holds.
struct PackReport {
  PackedOutline outline;
  std::vector<Dataset> inputs;      ///< of each split, without their rows
  std::vector<ValueRange> targets;  ///< likewise, unless they are labels
  std::vector<std::string> warnings;
  Index skipped = 0;
};

/// Writes any data that Covey reads, or the files that a table names, as a canonical file.
/// Collective; only the chief's report is whole.
PackReport pack(const Group& group, const PackSettings& settings, const WriteGuard& guard);

}  // namespace covey
