#pragma once

#include <string>

#include "base/options.hpp"
#include "base/timeline.hpp"
#include "base/write_guard.hpp"
#include "cluster/group.hpp"

namespace covey {

/// A timeline on each rank, on its way to one file in Chrome's trace format, which Perfetto opens.
class Trace {
 public:
  /// With an empty path nothing is written. Any other must have been claimed. Collective.
  Trace(const Group& group, std::string path);

  Timeline& timeline() { return timeline_; }
  /// Null when there is no file to write, or no more room in it.
  Timeline* while_wanted() { return path_.empty() || timeline_.is_full() ? nullptr : &timeline_; }

  /// Collective.
  void write() const;

 private:
  const Group& group_;
  std::string path_;
  Timeline timeline_;
  double origin_ = 0;  ///< the same moment on all ranks, whose clocks differ
};

/// Does nothing for an empty path.
void claim_trace(WriteGuard& guard, const std::string& path);

inline Option trace_option(std::string& path) {
  return option::text(
      {"trace", "FILE", "Write a timeline of the first steps on all ranks, for Perfetto"}, path);
}

}  // namespace covey
