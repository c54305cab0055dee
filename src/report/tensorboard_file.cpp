#include "report/tensorboard_file.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "report/tensorboard.hpp"
#include "run/run_files.hpp"

namespace covey {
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

// TensorBoard reads files in the order of their names, so these rise whatever the clocks say. They
// count microseconds, so that a run that is overwritten at once does not get the same name again.
std::string next_path(const std::string& folder) {
  const std::vector<std::string> earlier = event_files_in(folder);
  const Index least = earlier.empty() ? 0 : time_in(earlier.back()) + 1;
  const Index now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return folder + '/' + name_for(std::max(now, least));
}

// The restart in the next file tells a TensorBoard that is running to forget these events, but
// scripts that read the records for themselves would see them twice.
void drop_repeats(const std::string& path, const Progress& progress) {
  const std::string bytes = read_file(path, fs::file_size(path));
  const bool epoch_is_scored = progress.current.samples == 0;
  const std::size_t length = tensorboard::length_until(bytes, progress.step, epoch_is_scored);
  if (length < bytes.size()) fs::resize_file(path, length);
}

}  // namespace

std::vector<std::string> event_files_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() == name_for(time_in(entry))) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

TensorBoardFile::TensorBoardFile(const std::string& folder, const Progress& progress)
    : file_(next_path(folder), 0) {
  std::vector<std::string> earlier = event_files_in(folder);
  earlier.pop_back();
  for (const std::string& path : earlier) drop_repeats(path, progress);
  file_.append(tensorboard::opening());
  if (earlier.empty()) {
    for_each_event(folder + run_file::kMetrics, [this](const Json& event) { append(event); });
  }
  // Last, so that steps never fall within a file, which a later launch cuts at the first repeat.
  file_.append(tensorboard::restart(progress.step + 1));
}

void TensorBoardFile::append(const Json& event) const { file_.append(tensorboard::record(event)); }

}  // namespace covey
