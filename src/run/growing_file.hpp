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
  /// These give false, with errno, if the disk has not taken all.
  bool flush() const;
  bool settle() const;

  std::string path_;
  Descriptor file_;
  mutable std::mutex sync_mutex_, mutex_;
  mutable Index synced_;
  mutable std::string recent_;       ///< what comes after the synced bytes
  mutable std::size_t written_ = 0;  ///< of the recent bytes
};

}  // namespace covey
