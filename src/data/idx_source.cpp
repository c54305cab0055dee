// The IDX files of MNIST and its relatives: two zero bytes, a type, a rank, big-endian sizes, data.
#include <arpa/inet.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/source.hpp"

namespace covey {
namespace {

/// An IDX file of unsigned bytes, gzipped or not, read up to the end of its header.
class IdxFile {
 public:
  explicit IdxFile(const std::string& path)
      : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) refuse("cannot read {}: {}", path, system_message(errno));
    std::array<std::byte, 4> magic{};
    read(magic);
    if (magic[0] != std::byte{0} || magic[1] != std::byte{0} || magic[2] != std::byte{8}) {
      refuse("{} is not an IDX file of unsigned bytes", path);
    }
    std::vector<std::uint32_t> sizes(std::to_integer<std::size_t>(magic[3]));
    read(std::as_writable_bytes(std::span(sizes)));
    for (const std::uint32_t size : sizes) dims_.push_back(ntohl(size));
    check_promise();
  }

  const std::vector<std::size_t>& dims() const { return dims_; }

  /// Reads all the data, and on to the end, where gzip keeps its checksum.
  void read_data(std::span<std::byte> bytes) {
    read(bytes);
    if (gzgetc(file_.get()) != -1) refuse("{} is longer than its header says", path_);
    check_stream();
  }

 private:
  void read(std::span<std::byte> bytes) {
    const bool complete = gzfread(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size();
    check_stream();
    if (!complete) refuse("{} is cut short", path_);
  }

  void check_stream() {
    int code = Z_OK;
    const char* message = gzerror(file_.get(), &code);
    if (code != Z_OK) refuse("cannot unpack {}", message);
  }

  /// Refuses a header that promises more than the file could hold, before memory is taken for it.
  void check_promise() {
    constexpr double kBestCompression = 1032;
    double promised = 1;
    for (const std::size_t dim : dims_) promised *= static_cast<double>(dim);
    struct stat status{};
    stat(path_.c_str(), &status);
    const double ratio = gzdirect(file_.get()) != 0 ? 1 : kBestCompression;
    if (promised > static_cast<double>(status.st_size) * ratio) {
      refuse("{} is cut short: its header promises {} bytes", path_, promised);
    }
  }

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::vector<std::size_t> dims_;
};

class IdxSource final : public Source {
 public:
  explicit IdxSource(std::string folder) : folder_(std::move(folder)) {}

  std::vector<std::string> splits() const override {
    std::vector<std::string> found;
    for (const char* split : {"train", "test"}) {
      if (find(split, "images")) found.emplace_back(split);
    }
    if (found.empty()) {
      refuse(
          "the folder {} has no train-images-idx3-ubyte or t10k-images-idx3-ubyte, gzipped or not",
          folder_);
    }
    return found;
  }

  StoredImages images(const std::string& split, bool /*any_range*/) const override {
    const std::string path = find(split, "images").value();
    StoredImages stored{
        .read = [path](std::span<std::byte> bytes) { IdxFile(path).read_data(bytes); }};
    stored.set_dims(IdxFile(path).dims(), path);
    return stored;
  }

  std::optional<Labels> labels(const std::string& split) const override {
    const auto path = find(split, "labels");
    if (!path) return std::nullopt;
    IdxFile file(*path);
    if (file.dims().size() != 1) refuse("{} does not hold one label for each image", *path);
    std::vector<std::uint8_t> bytes(file.dims().front());
    file.read_data(std::as_writable_bytes(std::span(bytes)));
    return Labels{split_name(folder_, split), {bytes.begin(), bytes.end()}, {}};
  }

 private:
  /// Some unpackers turn the dash before "idx" into a dot.
  std::optional<std::string> find(const std::string& split, std::string_view content) const {
    for (const char* ending : {"", ".gz"}) {
      for (const char separator : {'-', '.'}) {
        std::string path =
            fmt::format("{}/{}-{}{}idx{}-ubyte{}", folder_, split == "test" ? "t10k" : split,
                        content, separator, content == "images" ? 3 : 1, ending);
        if (exists(path) && !is_folder(path)) return path;
      }
    }
    return std::nullopt;
  }

  std::string folder_;
};

}  // namespace

std::unique_ptr<Source> open_idx_source(const std::string& folder) {
  return std::make_unique<IdxSource>(folder);
}

}  // namespace covey
