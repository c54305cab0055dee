#include "run/process_mark.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <iterator>
#include <optional>
#include <sstream>
#include <vector>

#include "cluster/group.hpp"

namespace covey {
namespace {

constexpr const char* kUnknown = "unknown";

/// Names the set of processes in which our process id is unique.
std::string process_space() {
  std::string boot;
  struct stat space{};
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  if (boot.empty() || stat("/proc/self/ns/pid", &space) != 0) return kUnknown;
  return fmt::format("{}/{}/{}", host_name(), boot, space.st_ino);
}

struct Life {
  bool is_zombie = false;
  std::string start;  ///< in ticks since boot, which tells a reused id apart
};

std::optional<Life> life_of(pid_t process) {
  constexpr std::size_t kState = 0;  // among the fields after the name, which may hold spaces
  constexpr std::size_t kStart = 19;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  if (fields.size() <= kStart) return std::nullopt;
  return Life{fields[kState] == "Z", fields[kStart]};
}

}  // namespace

std::string own_process_mark() {
  const auto life = life_of(getpid());
  return fmt::format("{} {} {}", life ? process_space() : kUnknown, getpid(),
                     life ? life->start : kUnknown);
}

bool has_provably_ended(const std::string& text) {
  std::string space;
  pid_t process = 0;
  std::string start;
  std::istringstream(text) >> space >> process >> start;
  if (start.empty() || process <= 0 || space == kUnknown || space != process_space()) return false;
  // /proc may hide the processes of other users, so absence from it proves nothing.
  if (kill(process, 0) != 0 && errno == ESRCH) return true;
  const auto life = life_of(process);
  return life && (life->is_zombie || life->start != start);
}

}  // namespace covey
