#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "base/mapping.hpp"
#include "formats/snapshot.hpp"

namespace covey {

/// A file that is open for appending.
class GrowingFile {
 public:
  /// Makes the file, or cuts it to `length`.
  GrowingFile(std::string path, Index length);

  void append(std::string_view bytes) const;
  /// Makes the bytes so far survive a crash. Any thread may call it.
  void sync() const;

 private:
  std::string path_;
  Descriptor file_;
};

/// The metrics or the journal: events as JSON, one a line, each with its step.
class EventLog {
 public:
  /// Drops the events that came after `progress`, since the run is about to repeat them.
  EventLog(const std::string& path, const Progress& progress);

  void append(const Json& event) const { file_.append(event.text() + '\n'); }
  void sync() const { file_.sync(); }

 private:
  GrowingFile file_;
};

/// Visits each line of such a file, if it exists. A damaged line is null.
void for_each_event(const std::string& path, const std::function<void(const Json&)>& visit);

}  // namespace covey
