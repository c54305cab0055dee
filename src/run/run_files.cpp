#include "run/run_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>

#include "base/index.hpp"

namespace covey::run_file {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "events.out.tfevents.";

std::string name_for(Index time) { return fmt::format("{}{:016}.covey", kPrefix, time); }

Index time_in(const fs::path& path) {
  const std::string name = path.filename();
  Index time = 0;
  if (name.starts_with(kPrefix))
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), time);
  return time;
}

}  // namespace

std::vector<std::string> tensorboard_files_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() == name_for(time_in(entry))) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

// TensorBoard reads files in the order of their names, so these rise whatever the clocks say. They
// count microseconds, so that a run that is overwritten at once does not get the same name again.
std::string next_tensorboard_file(const std::string& folder) {
  const std::vector<std::string> earlier = tensorboard_files_in(folder);
  const Index least = earlier.empty() ? 0 : time_in(earlier.back()) + 1;
  const Index now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return '/' + name_for(std::max(now, least));
}

}  // namespace covey::run_file
