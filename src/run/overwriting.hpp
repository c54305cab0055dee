#pragma once

#include <string>

#include "cluster/group.hpp"

/// Slurm repeats the command of a job that it requeues, but --overwrite must happen only once. So a
/// job leaves a mark where it has overwritten. `stem` begins the mark's path: it is a folder and a
/// slash, or the path of a file without its ending.
namespace covey {

/// Whether it was `asked` for, and this job did not do it before it was requeued. Collective.
bool is_still_to_overwrite(const Group& group, bool asked, const std::string& stem);

/// For the chief, once the old results are gone.
void mark_overwritten(const std::string& stem);

}  // namespace covey
