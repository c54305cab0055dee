#pragma once

#include <string>

#include "base/json.hpp"
#include "base/mapping.hpp"
#include "store/snapshot.hpp"

namespace covey {

/// metrics.jsonl, open for appending.
class MetricsFile {
 public:
  /// Drops the events that came after `progress`, since the run is about to repeat them.
  MetricsFile(std::string path, const Progress& progress);

  void append(const Json& event) const;
  /// Makes the events so far survive a crash. Any thread may call it.
  void sync() const;

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace covey
