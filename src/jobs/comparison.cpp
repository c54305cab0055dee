#include "jobs/comparison.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/files.hpp"
#include "jobs/crossval/fold_table.hpp"
#include "page/page.hpp"
#include "report/comparison_page.hpp"
#include "report/run_record.hpp"
#include "run/run_files.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

/// Null if there is no such file.
Json json_in(const std::string& path) {
  return exists(path) ? Json::parse(read_file(path, fs::file_size(path))) : Json();
}

/// In the order in which people count: fold-2 before fold-10.
std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return names;
}

RunStatus status_of(JobState state) {
  switch (state) {
    case JobState::done: return RunStatus::finished;
    case JobState::diverged: return RunStatus::diverged;
    case JobState::failed: return RunStatus::failed;
    case JobState::stopped: return RunStatus::stopped;
    case JobState::skipped: return RunStatus::skipped;
    case JobState::waiting: break;
  }
  return RunStatus::waiting;
}

ComparedRun from_record(const JobRecord& record) {
  return {.name = record.name(),
          .status = status_of(record.state()),
          .error = record.error(),
          .scores = Scores(record.json(), ""),
          .may_rank = !record.is_of_test_split(),
          .top_eigenvalue = record.top_eigenvalue(),
          .trace = record.number("trace"),
          .seconds = record.number("seconds")};
}

/// A run folder knows better than its record, since covey train may have gone on with it.
void add_training(ComparedRun& run, RunRecord training) {
  History& history = training.history;
  if (run.status != RunStatus::failed || training.finished) {
    run.status = training.status();
    run.error = history.divergence;
  }
  if (!history.epochs.empty())
    run.scores = history.restored.value_or(history.epochs.back().validation);
  if (history.timed_steps > 0) run.seconds = history.total_seconds();
  // There may be thousands of runs, and their steps are not drawn.
  history.losses = std::vector<Point>();
  history.rates = std::vector<Point>();
  run.training = std::move(training);
}

ComparedRun compared_run(const std::string& folder, const JobRecord& record) {
  ComparedRun run = from_record(record);
  const std::string its_folder = folder + '/' + run.name;
  try {
    if (is_run_folder(its_folder)) add_training(run, read_run_record(its_folder));
  } catch (const Error& error) {
    return {.name = run.name, .status = RunStatus::failed, .error = error.what()};
  }
  return run;
}

/// What the folds of one cross-validation have in common. Each may reach a file by its own path.
std::string recipe_of(const ComparedRun& fold) {
  std::string text;
  for (const page::Setting& setting : fold.training.settings) {
    const bool is_path = setting.value.starts_with('/');
    if (setting.name != "fold" && !is_path) text += setting.name + '=' + setting.value + '\n';
  }
  return text;
}

/// All the folds, started or not, if the runs are those of one cross-validation.
std::vector<ComparedRun> as_folds(const std::string& folder, const std::vector<ComparedRun>& runs) {
  const auto started =
      std::ranges::find_if(runs, [](auto& run) { return !recipe_of(run).empty(); });
  const auto is_fold = [](const ComparedRun& run) { return run.name.starts_with("fold-"); };
  if (started == runs.end() || !std::ranges::all_of(runs, is_fold)) return {};
  std::vector<ComparedRun> folds(read_settings(folder + '/' + started->name).folds.value_or(0));
  for (Index number = 1; ComparedRun& fold : folds) {
    const std::string name = fold_name(number++);
    const auto found = std::ranges::find(runs, name, &ComparedRun::name);
    fold = found == runs.end() ? ComparedRun{name} : *found;
    if (!fold.training.settings.empty() && recipe_of(fold) != recipe_of(*started)) return {};
  }
  return folds;
}

/// Null unless each fold has a card of its last weights.
std::unique_ptr<Scorecard> pooled(const std::string& folder,
                                  const std::vector<ComparedRun>& folds) {
  std::unique_ptr<Scorecard> all;
  for (const ComparedRun& fold : folds) {
    std::unique_ptr<Scorecard> card = read_scorecard(folder + '/' + fold.name);
    if (!card || card->step != fold.training.history.step) return nullptr;
    if (all && !all->add(*card)) return nullptr;
    if (!all) all = std::move(card);
  }
  return all;
}

}  // namespace

std::vector<JobRecord> records_in(const std::string& folder) {
  if (!is_folder(folder)) refuse("{} is not a run folder, nor a folder of runs", folder);
  std::vector<JobRecord> records;
  for (const Json& run : json_in(folder + kResultsJson).at("runs").items())
    records.emplace_back(run);
  if (!records.empty()) return records;
  for (const std::string& name : names_in(folder)) {
    const Job job{.name = name, .folder = fs::path(folder) / name};
    if (is_run_folder(job.folder) || JobRecord::is_stored(job))
      records.push_back(JobRecord::read_any(job));
  }
  if (records.empty()) refuse("{} has no run.toml, and nor has any folder in it", folder);
  return records;
}

void write_comparison(const std::string& folder, std::span<const JobRecord> records,
                      const std::string& out) {
  const bool links_work = out == folder + run_file::kReport;
  std::vector<ComparedRun> runs;
  for (const JobRecord& record : records) {
    runs.push_back(compared_run(folder, record));
    runs.back().training.has_report &= links_work;
  }
  const std::vector<ComparedRun> folds = as_folds(folder, runs);
  write_atomically(out, folds.empty()
                            ? sweep_page(title_of(folder), runs)
                            : folds_page(title_of(folder), folds, pooled(folder, folds).get()));
}

}  // namespace covey
