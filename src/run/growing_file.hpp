#pragma once

#include <string>
#include <string_view>

#include "base/index.hpp"
#include "base/mapping.hpp"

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

}  // namespace covey
