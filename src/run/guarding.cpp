#include "run/guarding.hpp"

#include "base/files.hpp"
#include "data/collections/pattern.hpp"
#include "data/name_lists.hpp"
#include "hdf5/bundle.hpp"
#include "run/run_files.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

std::optional<Snapshot> heading_of_weights(const std::string& run) {
  if (is_folder(run)) return heading_of_run(run);
  return peek_text(run, "settings").empty() ? std::nullopt : std::optional(read_heading(run));
}

/// The folder that a pattern's files lie in, unless they are spread over the present one.
std::string root_of(const std::string& path) {
  const std::string root = is_pattern(path) ? Pattern(path).root() : path;
  return is_pattern(path) && is_same_file(root, ".") ? "" : root;
}

std::vector<std::string> target_files_of(const ReadOptions& reading) {
  std::vector<std::string> files = target_files_in(reading.labels);
  for (const std::string& file : target_files_in(reading.sample_weights)) files.push_back(file);
  return files;
}

}  // namespace

void add_data(WriteGuard& guard, const std::string& path, const ReadOptions& reading) {
  guard.add_inputs({root_of(path), root_of(reading.masks)});
  for (const std::string& file : target_files_of(reading)) guard.add_input(file);
}

void add_run(WriteGuard& guard, const std::string& run) {
  if (is_folder(run)) {
    guard.add_inputs(files_of_run(run));
    guard.add_input(run + run_file::kPublishedWeights);
  } else {
    guard.add_input(run);
  }
  const std::optional<Snapshot> heading = heading_of_weights(run);
  if (!heading) return;
  const TrainSettings settings = stored_settings(heading->provenance);
  std::error_code missing;
  const auto begun =
      std::filesystem::last_write_time(is_folder(run) ? run + run_file::kSettings : run, missing);
  for (const std::string& path : {settings.model, settings.init, root_of(settings.data),
                                  root_of(settings.val), root_of(settings.reading.masks)})
    guard.add_origin(path, begun);
  for (const std::string& file : target_files_of(settings.reading)) guard.add_origin(file, begun);
}

void add_training(WriteGuard& guard, const TrainSettings& settings) {
  if (!is_folder(settings.model)) guard.add_input(settings.model);
  add_data(guard, settings.data, settings.reading);
  guard.add_input(settings.val);
  guard.add_input(settings.optimizer_path);
  add_run(guard, settings.init);
}

// A run's own run.toml may be its --config, since it is only written again. Its report is claimed
// when that is written, so that it cannot hold the run up.
void claim_run_files(WriteGuard& guard, const std::string& folder) {
  const bool is_ours = has_own_settings(folder) || heading_of_run(folder);
  for (const char* name : {run_file::kModel, run_file::kBest, run_file::kMetrics})
    guard.claim(folder + name, is_ours);
  if (!is_ours) guard.claim(folder + run_file::kSettings, false);
  for (const std::string& checkpoint : checkpoints_in(folder)) guard.claim(checkpoint, true);
  guard.claim(folder + run_file::kJournal, true);
}

}  // namespace covey
