#include "report/tensorboard_file.hpp"

#include <filesystem>

#include "base/files.hpp"
#include "report/event_log.hpp"
#include "report/tensorboard.hpp"
#include "run/run_files.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

// The restart in the next file tells a TensorBoard that is running to forget these events, but
// scripts that read the records for themselves would see them twice.
void drop_repeats(const std::string& path, const Progress& progress) {
  const std::string bytes = read_file(path, fs::file_size(path));
  const bool epoch_is_scored = progress.current.samples() == 0;
  const std::size_t length = tensorboard::length_until(bytes, progress.step, epoch_is_scored);
  if (length < bytes.size()) fs::resize_file(path, length);
}

}  // namespace

const GrowingFile& open_tensorboard_file(RunFolder& folder, const Progress& progress) {
  const std::string& path = folder.held_path();
  const std::vector<std::string> earlier = run_file::tensorboard_files_in(path);
  const GrowingFile& file = folder.open_growing(run_file::next_tensorboard_file(path), 0);
  for (const std::string& other : earlier) drop_repeats(other, progress);
  file.append(tensorboard::opening());
  if (earlier.empty()) {
    for_each_event(path + run_file::kMetrics,
                   [&](const Json& event) { file.append(tensorboard::record(event)); });
  }
  // Last, so that steps never fall within a file, which a later launch cuts at the first repeat.
  file.append(tensorboard::restart(progress.step + 1));
  return file;
}

}  // namespace covey
