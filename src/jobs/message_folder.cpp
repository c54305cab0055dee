#include "jobs/message_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/full_disk.hpp"
#include "base/mapping.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".board-";

/// Removes those of jobs that were killed.
void remove_earlier_ones(const std::string& parent) {
  for (const auto& entry : fs::directory_iterator(parent)) {
    std::error_code ignored;
    if (entry.path().filename().string().starts_with(kPrefix)) fs::remove_all(entry, ignored);
  }
}

}  // namespace

// The name is new each time, so that no node has anything about it in its cache.
MessageFolder::MessageFolder(const Group& world, const std::string& parent,
                             const std::vector<std::string>& flags)
    : folder_(fmt::format("{}/{}{:08x}", parent, kPrefix,
                          world.broadcast_value(std::random_device()()))),
      owned_(world.is_chief()) {
  world.on_chief([&] {
    remove_earlier_ones(parent);
    if (const auto error = create_folder(folder_))
      fail("cannot make {}: {}", folder_, error.message());
    for (const std::string& flag : flags) claim(flag);
  });
  world.agree([&] {
    if (!is_folder(folder_)) refuse("--out {} must be a folder that all nodes share", parent);
  });
}

MessageFolder::~MessageFolder() {
  std::error_code ignored;
  if (owned_) fs::remove_all(folder_, ignored);
}

bool MessageFolder::claim(const std::string& name) const {
  const std::string path = path_of(name);
  const Descriptor file(create_file(path, O_EXCL));
  if (!file && errno != EEXIST) fail("cannot write {}: {}", path, system_message(errno));
  return static_cast<bool>(file);
}

// NFS asks its server when a file is opened, but may answer stat() from its cache.
bool MessageFolder::is_raised(const std::string& flag) const {
  const Descriptor file(open(path_of(flag).c_str(), O_RDONLY | O_CLOEXEC));
  return file || (errno != ENOENT && errno != ESTALE);
}

void MessageFolder::lower(const std::string& flag) const { unlink(path_of(flag).c_str()); }

}  // namespace covey
