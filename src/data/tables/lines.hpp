#pragma once

#include "data/arrays/byte_stream.hpp"

namespace covey {

/// The lines of a text file, whatever ends them. It may be gzipped, and is UTF-8 unless a
/// byte-order mark says that it is UTF-16.
class Lines {
 public:
  static constexpr std::size_t kMostBytes = 1 << 26;  ///< of a line, or of a file in UTF-16

  explicit Lines(std::string path);

  /// Nothing after the last. Refuses one that is no text.
  std::optional<std::string> next();
  /// "labels.csv, line 7", for the line that was given last.
  std::string place() const;
  Index number() const { return number_; }

 private:
  bool read_more();
  void convert_utf16();

  std::string path_;
  Contents::Reader reader_;
  std::string buffer_;
  std::size_t start_ = 0;  ///< of the next line in that
  Index number_ = 0;
};

/// Whether a file that begins like this may be text.
bool looks_like_text(std::string_view first_bytes);

std::string_view trimmed(std::string_view text);

}  // namespace covey
