#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "base/index.hpp"
#include "base/mapping.hpp"

namespace covey {

/// A file that is open for appending. What a full disk does not take waits in memory.
class GrowingFile {
 public:
  /// Makes the file, or cuts it to `length`.
  GrowingFile(std::string path, Index length);
  ~GrowingFile();

  void append(std::string_view bytes) const;
  /// Makes the bytes so far survive a crash, or fails. Any thread may call it.
  void sync() const;

 private:
  /// False, with errno, if some bytes still wait.
  bool flush() const;

  std::string path_;
  Descriptor file_;
  mutable std::mutex mutex_;
  mutable std::string waiting_;
};

}  // namespace covey
