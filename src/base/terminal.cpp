#include "base/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <optional>
#include <string>

namespace covey {
namespace {

/// The topmost of the launcher's processes directly above this one.
std::optional<pid_t> launcher_process() {
  std::optional<pid_t> launcher;
  for (pid_t process = getppid(); process > 1;) {
    std::ifstream status(fmt::format("/proc/{}/stat", process));
    std::string name;
    std::string state;
    status >> process >> name >> state;
    if (!name.starts_with("(hydra") && !name.starts_with("(mpirun") &&
        !name.starts_with("(mpiexec") && !name.starts_with("(prte") && !name.starts_with("(orte")) {
      break;
    }
    launcher = process;
    status >> process;
  }
  return launcher;
}

}  // namespace

bool reaches_terminal(int descriptor) {
  const std::optional<pid_t> launcher = launcher_process();
  if (!launcher) return isatty(descriptor) != 0;
  std::array<char, 32> target{};
  const std::string link = fmt::format("/proc/{}/fd/{}", *launcher, descriptor);
  if (readlink(link.c_str(), target.data(), target.size() - 1) < 0) return false;
  const std::string_view device = target.data();
  return device.starts_with("/dev/pts/") || device.starts_with("/dev/tty");
}

}  // namespace covey
