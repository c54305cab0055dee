#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "run/event_log.hpp"

namespace covey {

/// The metrics of one launch, for TensorBoard.
class TensorBoardFile {
 public:
  /// Drops the events that came after `progress` from the files of earlier launches, and starts the
  /// next file. If there are none, that begins with the metrics so far.
  TensorBoardFile(const std::string& folder, const Progress& progress);

  void append(const Json& event) const;
  /// Any thread may call it.
  void sync() const { file_.sync(); }

 private:
  GrowingFile file_;
};

/// The paths of Covey's event files in a folder, the oldest first.
std::vector<std::string> event_files_in(const std::string& folder);

}  // namespace covey
