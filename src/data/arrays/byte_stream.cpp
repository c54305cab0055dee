#include "data/arrays/byte_stream.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <mutex>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/mapping.hpp"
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

/// Gives `sink` so many bytes in pieces of whole elements, each from `fill`.
void pass_on(std::size_t bytes, std::size_t element, const Sink& sink,
             const std::function<void(std::span<std::byte>)>& fill) {
  const std::size_t most = std::max<std::size_t>(1, kPieceBytes / element) * element;
  const Mapping buffer = Mapping::on_heap(std::min(most, bytes));
  for (std::span<std::byte> piece; bytes > 0; bytes -= piece.size()) {
    piece = buffer.bytes().first(std::min(most, bytes));
    fill(piece);
    sink(piece);
  }
}

std::size_t row_bytes_of(const StoredArray& array) {
  return static_cast<std::size_t>(array.size()) / std::max<Index>(1, array.rows()) *
         array.element.size;
}

/// A file that is opened when it is first needed, and then stays the same even if it is replaced.
class LazyFile {
 public:
  explicit LazyFile(std::string path) : path_(std::move(path)) {}

  int number() {
    const std::scoped_lock lock(opening_);
    if (!file_) file_.emplace(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!*file_) refuse("cannot read {}: {}", path_, system_message(errno));
    return file_->number();
  }

 private:
  std::string path_;
  std::mutex opening_;
  std::optional<Descriptor> file_;
};

}  // namespace

Contents Contents::of_file(const std::string& path) {
  const auto bytes = static_cast<double>(file_size(path));
  const bool is_plain = gzdirect(open_gzip(path).get()) != 0;
  return {path, path, is_plain ? bytes : bytes * kBestCompression, is_plain,
          [path] { return gzip_reader(path); }};
}

std::string Contents::first_bytes() const {
  std::string bytes(128, '\0');
  bytes.resize(open()(std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

void read_in_place(StoredArray& array) {
  const auto file = std::make_shared<LazyFile>(array.file);
  const StoredArray outline{.origin = array.origin,
                            .dims = array.dims,
                            .element = array.element,
                            .column_major = array.column_major,
                            .sizes = array.sizes};
  const std::size_t each = array.element.size;
  const auto offset_of = [=, start = array.offset.value()](Index row) {
    return start + outline.start_of(row) * each;
  };
  array.read_by([=](Range rows, const Sink& sink) {
    std::size_t next = offset_of(rows.begin);
    pass_on(offset_of(rows.end) - next, each, sink, [&](std::span<std::byte> piece) {
      read_at(file->number(), std::exchange(next, next + piece.size()), piece, outline.origin);
    });
  });
  array.expect_row = [=](Index row) {
    posix_fadvise(file->number(), static_cast<off_t>(offset_of(row)),
                  static_cast<off_t>(offset_of(row + 1) - offset_of(row)), POSIX_FADV_WILLNEED);
  };
  if (array.column_major) return;
  array.read_box = [=](Index row, const Box& box, std::span<std::byte> bytes) {
    ArrayOnDisk{file->number(), offset_of(row), outline.dims_of(row), each, outline.origin}.read(
        box, bytes);
  };
}

void ByteStream::skip(std::size_t bytes) {
  pass_on(bytes, 1, [](auto /*piece*/) {}, [&](std::span<std::byte> piece) { read(piece); });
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

StoredArray ByteStream::rest_as_array(std::vector<std::size_t> dims, const Element& element,
                                      bool column_major) const {
  StoredArray array{.file = contents_.file,
                    .origin = contents_.origin,
                    .dims = std::move(dims),
                    .element = element,
                    .column_major = column_major};
  const double bytes = array.size() * static_cast<double>(element.size);
  const double room = contents_.most_bytes - static_cast<double>(position_);
  if (bytes > room) {
    refuse("{} is cut short: its header promises {} of values, and at most {} follow", array.origin,
           bytes_text(bytes), bytes_text(room));
  }
  if (contents_.is_plain) {
    if (bytes < room) refuse("{} is longer than its header says", array.origin);
    array.offset = position_;
    read_in_place(array);
    return array;
  }
  const std::size_t start = position_, each = row_bytes_of(array);
  array.read = [=, contents = contents_](const Sink& sink) {
    ByteStream stream(contents);
    stream.skip(start);
    pass_on(static_cast<std::size_t>(bytes), element.size, sink,
            [&](std::span<std::byte> piece) { stream.read(piece); });
    stream.expect_end();
  };
  if (!contents_.open_at) return array;
  // Only a whole reading sees the checksum.
  array.read_rows = [=, contents = contents_, whole = array.read, all = Range{0, array.rows()}](
                        Range rows, const Sink& sink) {
    if (rows == all) return whole(sink);
    const Contents::Reader reader = contents.open_at(start + rows.begin * each);
    pass_on(rows.size() * each, element.size, sink, [&](std::span<std::byte> piece) {
      if (reader(piece) < piece.size()) refuse("{} is cut short", contents.origin);
    });
  };
  return array;
}

}  // namespace covey
