#pragma once

#include <string>

#include "base/options.hpp"
#include "base/timeline.hpp"
#include "cluster/group.hpp"

namespace covey {

/// A timeline on each rank, on its way to one file in Chrome's trace format, which Perfetto opens.
class Trace {
 public:
  /// With an empty path nothing is written. Refuses a path that cannot be. Collective.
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

inline Option trace_option(std::string& path) {
  return option::text(
      {"trace", "FILE", "Write a timeline of the first steps on all ranks, for Perfetto"}, path);
}

}  // namespace covey
