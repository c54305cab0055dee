#include "data/arrays/byte_stream.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/listing.hpp"

namespace covey {
namespace {

/// zlib passes a file that is not gzipped through as it is.
std::shared_ptr<gzFile_s> open_gzip(const std::string& path) {
  gzFile file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) refuse("cannot read {}: {}", path, system_message(errno));
  return {file, gzclose};
}

Contents::Reader gzip_reader(const std::string& path) {
  return [path, file = open_gzip(path)](std::span<std::byte> bytes) {
    const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), file.get());
    int code = Z_OK;
    const char* message = gzerror(file.get(), &code);
    if (code == Z_BUF_ERROR) refuse("{} is cut short", path);
    if (code != Z_OK) refuse("cannot unpack {}", message);
    return count;
  };
}

void read_values(const Contents& contents, std::size_t header, std::size_t bytes,
                 std::size_t element, const Sink& sink) {
  ByteStream stream(contents);
  stream.read_text(header);
  std::vector<std::byte> piece(std::max<std::size_t>(1, kPieceBytes / element) * element);
  for (std::size_t left = bytes; left > 0; left -= piece.size()) {
    piece.resize(std::min(piece.size(), left));
    stream.read(piece);
    sink(piece);
  }
  stream.expect_end();
}

}  // namespace

Contents Contents::of_file(const std::string& path) {
  const auto bytes = static_cast<double>(file_size(path));
  const bool is_plain = gzdirect(open_gzip(path).get()) != 0;
  return {path, path, is_plain ? bytes : bytes * kBestCompression, is_plain,
          [path] { return gzip_reader(path); }};
}

void ByteStream::read(std::span<std::byte> bytes) {
  if (reader_(bytes) < bytes.size()) refuse("{} is cut short", contents_.origin);
  position_ += bytes.size();
}

std::string ByteStream::read_text(std::size_t length) {
  std::string text(length, '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

std::size_t ByteStream::read_big_endian(std::size_t length) {
  std::size_t number = 0;
  for (const char byte : read_text(length)) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

std::size_t ByteStream::read_little_endian(std::size_t length) {
  std::size_t number = 0;
  for (std::size_t i = 0; i < length; ++i) number |= read_big_endian(1) << 8 * i;
  return number;
}

void ByteStream::expect_end() {
  std::byte more{};
  if (reader_({&more, 1}) > 0) refuse("{} is longer than its header says", contents_.origin);
}

StoredArray ByteStream::rest_as_array(std::vector<std::size_t> dims, const Element& element) const {
  StoredArray array{.file = contents_.file,
                    .origin = contents_.origin,
                    .dims = std::move(dims),
                    .element = element};
  const double bytes = array.size() * static_cast<double>(element.size);
  const double room = contents_.most_bytes - static_cast<double>(position_);
  if (bytes > room) {
    refuse("{} is cut short: its header promises {} of values, and at most {} follow", array.origin,
           bytes_text(bytes), bytes_text(room));
  }
  if (contents_.is_plain) {
    if (bytes < room) refuse("{} is longer than its header says", array.origin);
    array.offset = position_;
  }
  array.read = [contents = contents_, header = position_, bytes, element](const Sink& sink) {
    read_values(contents, header, static_cast<std::size_t>(bytes), element.size, sink);
  };
  return array;
}

}  // namespace covey
