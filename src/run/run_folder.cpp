#include "run/run_folder.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/full_disk.hpp"
#include "base/toml.hpp"
#include "page/page.hpp"
#include "run/run_files.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

using namespace run_file;

constexpr const char* kHeading = "# The settings of a Covey run. They work as --config.\n";

std::string checkpoint_name(Index step) { return fmt::format("step-{}.h5", step); }

Index step_of(const std::string& checkpoint) {
  Index step = 0;
  std::from_chars(checkpoint.data() + checkpoint.rfind('-') + 1,
                  checkpoint.data() + checkpoint.size(), step);
  return step;
}

/// Removes what a killed job left half written.
void remove_partial_files(const std::string& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    const bool ours = name.starts_with("step-") || name.starts_with("model.h5.") ||
                      name.starts_with("best.h5.") || name.starts_with("run.toml.") ||
                      name.starts_with("report.");
    if (ours && name.ends_with(kPartialEnding)) fs::remove(entry);
  }
}

std::string make_folders(std::string run) {
  const std::error_code error = create_folder(run + kCheckpoints);
  if (error) refuse("cannot make the run folder {}: {}", run, error.message());
  for (const std::string& folder : {run, run + kCheckpoints}) {
    if (access(folder.c_str(), W_OK) != 0) {
      refuse("cannot write in {}: {}", folder, system_message(errno));
    }
  }
  return run;
}

}  // namespace

RunFolder::RunFolder(std::string path, const Warn& warn)
    : path_(make_folders(std::move(path))), lease_(path_, warn) {
  // First of all, so that an earlier owner that wakes in the middle of a save cannot finish it.
  remove_partial_files(path_);
  remove_partial_files(path_ + kCheckpoints);
}

void RunFolder::write(const std::string& name, std::string_view contents) const {
  lease_.check();
  try {
    write_atomically(path_ + name, contents);
  } catch (const Error&) {
    lease_.check();  // if it was lost meanwhile, that is the cause
    throw;
  }
}

void RunFolder::remove(const std::string& file) const {
  lease_.check();
  fs::remove(file);
}

void RunFolder::remove_report() const {
  if (page::is_report(path_ + kReport)) remove(path_ + kReport);
}

std::optional<Snapshot> RunFolder::latest(const Warn& warn) const {
  const std::vector<std::string> paths = checkpoints_in(path_);
  std::optional<Snapshot> snapshot;
  auto sound = paths.begin();
  for (; sound != paths.end(); ++sound) {
    if (access(sound->c_str(), R_OK) != 0)
      refuse("cannot read {}: {}", *sound, system_message(errno));
    try {
      snapshot = read_snapshot(*sound, Check::whole);
      break;
    } catch (const Error& error) {
      warn(fmt::format("{}; trying the checkpoint before it", error.what()));
    }
  }
  if (!snapshot && has_model()) snapshot = read_snapshot(path_ + kModel, Check::arrays);
  if (!snapshot && !paths.empty()) {
    refuse("no checkpoint in {} is sound; restore one, or start again with --overwrite", path_);
  }
  // Left in place, the damaged ones would count among the newest and push sound ones out.
  for (auto bad = paths.begin(); bad != sound; ++bad) fs::rename(*bad, *bad + ".damaged");
  return snapshot;
}

bool RunFolder::has_model() const { return exists(path_ + kModel); }

void RunFolder::clear() const {
  remove_report();
  for (const std::string& file : files_of_run(path_)) remove(file);
}

void RunFolder::begin(const std::string& settings) const { write(kSettings, kHeading + settings); }

const GrowingFile& RunFolder::open_growing(const std::string& name, Index length) {
  return growing_.emplace_back(held_path() + name, length);
}

void RunFolder::append(const GrowingFile& file, std::string_view bytes) const {
  lease_.check();
  file.append(bytes);
}

const std::string& RunFolder::held_path() const {
  lease_.check();
  return path_;
}

void RunFolder::save(Snapshot snapshot, const Targets& targets, Index keep) const {
  for (const GrowingFile& file : growing_) file.sync();
  // A finished run is given a report only if it has none, so an older one must not outlast a kill.
  if (targets.model) remove_report();
  if (targets.outdates_model) remove(path_ + kModel);
  if (targets.best || targets.model) {
    NamedArrays optimizer = std::exchange(snapshot.optimizer, {});
    std::string script_state = std::exchange(snapshot.script_state, {});
    const std::string bytes = encode_snapshot(snapshot);
    if (targets.best) write(kBest, bytes);
    if (targets.model) write(kModel, bytes);
    snapshot.optimizer = std::move(optimizer);
    snapshot.script_state = std::move(script_state);
  }
  if (!targets.checkpoint) return;
  write(fmt::format("{}/{}", kCheckpoints, checkpoint_name(snapshot.progress.step)),
        encode_snapshot(snapshot));
  const std::vector<std::string> paths = checkpoints_in(path_);
  for (Index i = keep; i < std::ssize(paths); ++i) remove(paths[i]);
}

std::vector<std::string> checkpoints_in(const std::string& run) {
  std::map<Index, std::string, std::greater<>> by_step;
  if (!is_folder(run + kCheckpoints)) return {};
  for (const auto& entry : fs::directory_iterator(run + kCheckpoints)) {
    const Index step = step_of(entry.path());
    if (entry.path().filename() == checkpoint_name(step)) by_step[step] = entry.path();
  }
  std::vector<std::string> paths;
  paths.reserve(by_step.size());
  for (const auto& [step, path] : by_step) paths.push_back(path);
  return paths;
}

std::vector<std::string> files_of_run(const std::string& run) {
  std::vector<std::string> paths = checkpoints_in(run);
  std::ranges::move(tensorboard_files_in(run), std::back_inserter(paths));
  for (const char* name : {kScorecard, kJournal, kModel, kBest, kMetrics, kSettings})
    paths.push_back(run + name);
  return paths;
}

bool has_own_settings(const std::string& run) {
  return exists(run + kSettings) &&
         read_file(run + kSettings, kMostTomlBytes).starts_with(kHeading);
}

std::optional<Snapshot> heading_of_run(const std::string& run) {
  std::vector<std::string> paths;
  if (access((run + kCheckpoints).c_str(), R_OK) == 0) paths = checkpoints_in(run);
  if (exists(run + kModel)) paths.push_back(run + kModel);
  for (const std::string& path : paths) {
    try {
      return read_heading(path);
    } catch (const Error&) {
      continue;  // `latest` reports damage
    }
  }
  return std::nullopt;
}

Option best_option(bool& target) {
  return option::toggle("best", "Use the run's best.h5 rather than its last weights", target);
}

std::string weights_file(const std::string& run, bool best) {
  if (best && !exists(run + kBest)) {
    const std::optional<Snapshot> heading = heading_of_run(run);
    refuse(
        "--best needs a run folder with a best.h5, which comes of validation data; {} has none{}",
        run,
        heading && heading->provenance.validation_name == "test"
            ? ". It was scored on the test split, which must not choose; train with "
              "--monitor or --val-fraction to hold out data that may"
            : "");
  }
  if (best) return run + kBest;
  if (!is_folder(run)) return run;
  const std::string model = run + kModel;
  const std::vector<std::string> paths = checkpoints_in(run);
  if (!exists(model) && paths.empty())
    refuse("the folder {} has no model.h5 and no checkpoint", run);
  if (!exists(model)) return paths.front();
  // A run whose epochs were raised keeps its earlier model until it ends again.
  const bool went_on =
      !paths.empty() && step_of(paths.front()) > read_snapshot(model, Check::arrays).progress.step;
  return went_on ? paths.front() : model;
}

std::string initial_weights_file(const std::string& path) {
  const std::string published = fs::path(path) / std::string_view(kPublishedWeights).substr(1);
  return exists(published) && !exists(path + kSettings) ? published : weights_file(path);
}

}  // namespace covey
