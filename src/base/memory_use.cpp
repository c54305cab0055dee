#include "base/memory_use.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>

namespace covey {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

double bytes_in_status(std::string_view key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return 1024 * std::stod(line.substr(key.size()));
  }
  return 0;
}

// A line of /proc/self/cgroup is "0::/path" in version 2, and "4:memory:/path" in version 1.
double limit_of_cgroups() {
  double least = kNoLimit;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path top = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::filesystem::path group = line.substr(line.find('/') + 1);;
         group = group.parent_path()) {
      std::ifstream file(top / group / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
      if (double limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

/// Some sites have no cgroups, and kill a job when they see it pass what it asked for.
double limit_of_slurm() {
  const auto number = [](const char* name) {
    const char* text = std::getenv(name);
    return text == nullptr ? 0 : std::strtod(text, nullptr);
  };
  const double mib = std::max(number("SLURM_MEM_PER_NODE"),
                              number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE"));
  // A site that does not count memory may leave its nodes at Slurm's default, which is 1 MiB.
  return mib > 1 ? mib * (1 << 20) : kNoLimit;
}

}  // namespace

double usable_memory() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min({physical, limit_of_cgroups(), limit_of_slurm()});
}

double private_memory() { return bytes_in_status("RssAnon:"); }

// getrusage would also count the peak of whatever program started this one.
double peak_memory() { return bytes_in_status("VmHWM:"); }

}  // namespace covey
