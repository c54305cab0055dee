#include "base/seal.hpp"

#include <fcntl.h>
#include <sys/xattr.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/full_disk.hpp"
#include "base/index.hpp"
#include "base/mapping.hpp"

namespace covey {
namespace {

constexpr const char* kAttribute = "user.covey.seal";

std::string hidden_file_of(const std::string& path) {
  return std::filesystem::path(path).replace_filename('.' + file_name(path) + ".covey");
}

/// For a file called `path`, whose contents now lie in `file`. A huge one goes by its time instead.
std::string seal_for(const std::string& path, std::string_view kind, const std::string& file) {
  constexpr std::size_t kMostRead = 1 << 28;
  Checksum checksum;
  const std::size_t size = std::filesystem::file_size(file);
  if (size > kMostRead) {
    checksum.add<Index>(
        std::array<Index, 1>{std::filesystem::last_write_time(file).time_since_epoch().count()});
  }
  constexpr std::size_t kPiece = 1 << 20;
  for (std::size_t at = 0; size <= kMostRead && at < size; at += kPiece)
    checksum.add<std::byte>(Mapping::of_file(file, at, std::min(kPiece, size - at)).bytes());
  return fmt::format("{} {} {} {:08x}\n", kind, file_name(path), size, checksum.value());
}

/// The hidden file keeps the earlier ones, since a job may be killed before it renames its output.
std::string seals_on(const std::string& path) {
  std::array<char, 512> seal{};
  const ssize_t length = getxattr(path.c_str(), kAttribute, seal.data(), seal.size());
  if (length > 0) return {seal.data(), static_cast<std::size_t>(length)};
  std::ifstream hidden(hidden_file_of(path));
  return {std::istreambuf_iterator<char>(hidden), {}};
}

}  // namespace

void write_sealed(const std::string& path, std::string_view kind, std::string_view contents) {
  write_sealed(path, kind,
               [&](const std::string& partial) { write_synced(partial, contents, path); });
}

void write_sealed(const std::string& path, std::string_view kind,
                  const std::function<void(const std::string& partial)>& write) {
  write_atomically(path, [&](const std::string& partial) {
    write(partial);
    put_seal(path, kind, partial);
  });
}

void put_seal(const std::string& path, std::string_view kind, const std::string& partial) {
  const std::string seal = seal_for(path, kind, partial);
  if (setxattr(partial.c_str(), kAttribute, seal.data(), seal.size(), 0) == 0) return;
  const Descriptor hidden(create_file(hidden_file_of(path), O_APPEND));
  if (!hidden) cannot_write(hidden_file_of(path));
  write_all(hidden.number(), seal, hidden_file_of(path));
}

bool is_sealed(const std::string& path, std::string_view kind) {
  const std::string seals = std::filesystem::is_regular_file(path) ? seals_on(path) : "";
  return !seals.empty() && seals.find(seal_for(path, kind, path)) != std::string::npos;
}

}  // namespace covey
