#include "cluster/node_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/error.hpp"
#include "base/memory_use.hpp"

namespace covey {
namespace {

/// Half of a folder in memory is left to MPI, and to whatever is shared next.
bool has_room(const std::string& folder, std::size_t bytes) {
  struct statfs disk{};
  if (access(folder.c_str(), W_OK) != 0 || statfs(folder.c_str(), &disk) != 0) return false;
  const double room = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_bsize);
  return static_cast<double>(bytes) <
         (disk.f_type == TMPFS_MAGIC ? std::min(room, usable_memory()) / 2 : room);
}

/// Sets the room aside, where the file system can do that without writing it.
bool grow(const Descriptor& file, std::size_t bytes) {
  const auto length = static_cast<off_t>(bytes);
  while (length > 0 && fallocate(file.number(), 0, 0, length) != 0) {
    if (errno != EINTR) return errno == EOPNOTSUPP && ftruncate(file.number(), length) == 0;
  }
  return true;
}

}  // namespace

std::optional<NodeFile> NodeFile::reserve(const Group& group, const Group& node, std::size_t bytes,
                                          const std::vector<std::string>& folders) {
  std::optional<NodeFile> found;
  for (std::string folder : folders) {
    if (!node.broadcast_value(has_room(folder, bytes))) continue;
    std::string name =
        fmt::format("{}/covey-shared-{}-{:x}", folder, getpid(), std::random_device()());
    node.broadcast(name);
    // The name goes before any room is taken, so a job that is killed leaves nothing behind.
    const auto open_with = [&](int flags) {
      return std::make_shared<Descriptor>(
          open(name.c_str(), flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600));
    };
    auto file = node.is_chief() ? open_with(O_CREAT | O_EXCL) : nullptr;
    node.barrier();
    if (!file) file = open_with(0);
    const bool is_open = node.max(*file ? 0 : 1) == 0;
    if (node.is_chief()) unlink(name.c_str());
    if (!node.broadcast_value(is_open && node.is_chief() && grow(*file, bytes))) continue;
    found = {file, "a temporary file in " + folder};
    break;
  }
  return group.max(found ? 0 : 1) == 0 ? found : std::nullopt;
}

}  // namespace covey
