#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/stopwatch.hpp"
#include "cli/doctor/checks.hpp"
#include "data/copies.hpp"
#include "data/opening.hpp"

namespace covey {
namespace {

/// Reads from the start of the data for a second, past the node's cache.
class Reading {
 public:
  explicit Reading(const std::string& path) {
    if (!is_folder(path)) {
      read_file(path);
      return;
    }
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             path, std::filesystem::directory_options::skip_permission_denied)) {
      if (is_over()) break;
      if (entry.is_regular_file()) read_file(entry.path());
    }
  }

  double bytes_per_second() const { return bytes_ / clock_.seconds(); }
  bool is_over() const { return clock_.seconds() > 1; }

 private:
  void read_file(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) refuse("cannot read {}: {}", path, system_message(errno));
    posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
    for (ssize_t count = 0;
         !is_over() && (count = read(file.number(), piece_.data(), piece_.size())) > 0;)
      bytes_ += static_cast<double>(count);
  }

  std::vector<char> piece_ = std::vector<char>(1 << 20);
  Stopwatch clock_;
  double bytes_ = 0;
};

}  // namespace

void check_data(const Group& world, const std::string& path, Findings& findings) {
  constexpr double kTooSlow = 50 << 20;
  const bool reads = world.node().is_chief();
  double speed = INFINITY;
  bool is_slow = false;
  try {
    world.agree([&] {
      if (!reads) return;
      const Reading reading(path);
      speed = reading.bytes_per_second();
      is_slow = reading.is_over() && speed < kTooSlow;  // what is read in a second is no trouble
    });
    const double least = -world.max(-speed);
    findings.note("data", fmt::format("{} reads at {}/s", path, bytes_text(least)),
                  Json::object({{"data_mb_per_second", least / 1e6}}));
    findings.add_from_any(
        world, is_slow ? fmt::format("the data reads at only {}/s; pack it into one file with "
                                     "covey pack, or copy it to the node's own disk",
                                     bytes_text(speed))
                       : "");
    if (!world.broadcast_value(is_folder(path)))
      require_same_copy(world, open_data(world, path, {}, {}).arrays, path);
  } catch (const AgreedError& error) {
    findings.problems.emplace_back(error.what());
  }
}

}  // namespace covey
