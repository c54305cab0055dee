#include "data/feeding/spool.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/listing.hpp"
#include "base/text.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

void ask_for(const std::string& path, Index step) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) cannot_write(path);
  write_all(file.number(), fmt::format("{:20}", step), path);
}

/// Nothing reads the log then, unless a launcher stands between the two.
bool is_script_dead() {
  pollfd log{STDERR_FILENO, 0, 0};
  return poll(&log, 1, 0) > 0 && (log.revents & POLLERR) != 0;
}

void wait_for(const std::string& folder, Index step) {
  constexpr double kLongestNap = 0.02;
  std::string last_count;
  for (double silence = 0; !is_listed(fmt::format("{}/{}", folder, step));) {
    if (is_listed(folder + "/failed")) fail("the script could not read batch {} of its data", step);
    if (is_script_dead() || !is_listed(folder)) fail("the script that feeds the data is gone");
    const std::string count = read_file(folder + "/read", 64);
    if (std::exchange(last_count, count) != count) silence = 0;
    if (silence > stall_limit()) {
      fail(
          "the script's data has given no batch for {}, so it hangs or the script is gone; "
          "--stall-timeout sets how long to wait",
          duration_text(silence));
    }
    const double nap = std::clamp(silence / 4, 0.0005, kLongestNap);
    usleep(static_cast<useconds_t>(1e6 * nap));
    silence += nap;
  }
}

}  // namespace

Mapping spooled_batch(const std::string& folder, Index step, bool is_chief) {
  if (is_chief) ask_for(folder + "/wanted", step);
  wait_for(folder, step);
  const std::string path = fmt::format("{}/{}", folder, step);
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) fail("cannot open {}: {}", path, system_message(errno));
  return Mapping::of_file(path, 0, file.st_size);
}

}  // namespace covey
