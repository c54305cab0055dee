#pragma once

#include "data/arrays/stored_array.hpp"

namespace covey {

/// Deflate shrinks nothing by more than this factor.
inline constexpr double kBestCompression = 1032;

/// The contents of a file, of a gzipped file, or of a member of a ZIP archive.
struct Contents {
  /// Fills the span with the next bytes and counts them. It falls short only at the end.
  using Reader = std::function<std::size_t(std::span<std::byte>)>;

  std::string file;
  std::string origin;     ///< what messages call it
  double most_bytes = 0;  ///< that it can unpack to
  bool is_plain = false;  ///< whether it is the file as it lies on disk
  std::function<Reader()> open;
  /// Starts at this byte. Null if that takes unpacking all before it.
  std::function<Reader(std::size_t)> open_at;

  /// Enough to tell a format by.
  std::string first_bytes() const;

  /// A file's, unpacked if it is gzipped.
  static Contents of_file(const std::string& path);
};

/// Gives an array with an `offset` the calls that read it straight from its file.
void read_in_place(StoredArray& array);

/// Reads Contents from the start, and refuses them if they end too soon.
class ByteStream {
 public:
  explicit ByteStream(const Contents& contents) : contents_(contents), reader_(contents.open()) {}

  void read(std::span<std::byte> bytes);
  std::string read_text(std::size_t length);
  /// An unsigned number of `length` bytes.
  std::size_t read_big_endian(std::size_t length);
  std::size_t read_little_endian(std::size_t length);

  /// Refuses contents that go on, or whose checksum is wrong.
  void expect_end();

  void skip(std::size_t bytes);

  /// The array whose values fill the rest of the contents. Its `read` gives their bytes.
  StoredArray rest_as_array(std::vector<std::size_t> dims, const Element& element,
                            bool column_major = false) const;

 private:
  Contents contents_;
  Contents::Reader reader_;
  std::size_t position_ = 0;
};

}  // namespace covey
