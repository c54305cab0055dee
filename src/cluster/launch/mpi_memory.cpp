#include "cluster/launch/mpi_memory.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// Linux grants a lease for writing only on a file that is open nowhere else.
bool is_abandoned(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat facts{};
  if (!file || fstat(file.number(), &facts) != 0 || facts.st_uid != geteuid()) return false;
  // Should the lease be broken, the signal that says so is a harmless one.
  return fcntl(file.number(), F_SETSIG, SIGURG) == 0 &&
         fcntl(file.number(), F_SETLEASE, F_WRLCK) == 0;
}

}  // namespace

double room_in_shared_memory() {
  std::error_code absent;
  const std::filesystem::space_info space = std::filesystem::space("/dev/shm", absent);
  return absent ? 0 : static_cast<double>(space.available);
}

void require_room_for_mpi(int ranks_on_node) {
  const double needed = 1.1 * (1 << 20) * ranks_on_node, room = room_in_shared_memory();
  if (ranks_on_node == 1 || room >= needed) return;
  refuse(
      "/dev/shm has too little room: MPI needs {} for {}, and {} is free. Empty it, or enlarge it "
      "as Docker does with --shm-size",
      bytes_text(needed), counted(ranks_on_node, "rank"), bytes_text(room));
}

void unlink_mpi_memory(const Group& world) {
  world.barrier();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t path = line.find(" /dev/shm/mpich_shm_");
    if (path != std::string::npos) unlink(&line[path + 1]);
  }
}

void remove_abandoned_memory() {
  constexpr std::array kPrefixes{"mpich_shm_", "mpich_shar_", "ucx_shm_", "covey-shared-"};
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm", unreadable)) {
    const std::string name = entry.path().filename();
    const auto starts_name = [&](const char* prefix) { return name.starts_with(prefix); };
    if (std::ranges::any_of(kPrefixes, starts_name) && is_abandoned(entry.path()))
      unlink(entry.path().c_str());
  }
}

}  // namespace covey
