#pragma once

#include "run/run_folder.hpp"

namespace covey {

/// Drops the events that came after `progress` from the files of earlier launches, and starts the
/// file of this one. If there are none, that begins with the metrics so far.
const GrowingFile& open_tensorboard_file(RunFolder& folder, const Progress& progress);

}  // namespace covey
