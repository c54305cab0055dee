#include "run/overwriting.hpp"

#include "base/files.hpp"
#include "cluster/launch/environment.hpp"

namespace covey {
namespace {

std::optional<std::string> mark_of_this_job(const std::string& stem) {
  const std::optional<int> job = number_variable("SLURM_JOB_ID");
  return job ? std::optional(stem + ".overwritten-by-job-" + std::to_string(*job)) : std::nullopt;
}

}  // namespace

// Until a job is requeued, as in salloc's shell, a second --overwrite is a second wish.
bool is_still_to_overwrite(const Group& group, bool asked, const std::string& stem) {
  if (!asked) return false;
  const std::optional<std::string> mark = mark_of_this_job(stem);
  return !group.broadcast_value(mark && number_variable("SLURM_RESTART_COUNT") && exists(*mark));
}

void mark_overwritten(const std::string& stem) {
  if (const std::optional<std::string> mark = mark_of_this_job(stem)) write_atomically(*mark, "");
}

}  // namespace covey
