#include "report/run_record.hpp"

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/toml.hpp"
#include "report/event_log.hpp"
#include "run/continuation.hpp"
#include "run/run_files.hpp"
#include "train/schedule.hpp"

namespace covey {
namespace {

std::vector<page::Setting> listed(TrainSettings settings) {
  TrainSettings defaults;
  const Options chosen = options_of(settings), usual = options_of(defaults);
  std::vector<page::Setting> all;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const std::string value = chosen[i].get();
    if (!value.empty()) all.push_back({chosen[i].name, value, value == usual[i].get()});
  }
  return all;
}

/// The logged rates may be too few to draw. Unless the epochs were raised, the schedule has all.
void fill_in_rates(History& history, const TrainSettings& settings) {
  constexpr Index kMostPoints = 300;
  if (history.steps_per_epoch <= 0 || !settings.lr || settings.schedule == Schedule::plateau ||
      !settings.optimizer_path.empty())
    return;
  const auto rate = [&](Index step) {
    const Index each = history.steps_per_epoch;
    return learning_rates(settings, {step - 1, (step - 1) / each, each}).front();
  };
  const auto is_scheduled = [&](const Point& p) { return p.y == rate(std::llround(p.x)); };
  const auto same_aim = [&](const auto& launch) { return launch.epochs == settings.epochs; };
  if (std::ssize(history.rates) >= kMostPoints ||
      !std::ranges::all_of(history.rates, is_scheduled) ||
      !std::ranges::all_of(history.launches, same_aim)) {
    return;
  }
  history.rates.clear();
  const Index count = std::min(history.step, kMostPoints);
  for (Index i = 0; i < count; ++i) {
    const Index step = Range{0, history.step}.part(i, count).end;
    history.rates.push_back({static_cast<double>(step), rate(step)});
  }
}

}  // namespace

bool is_run_folder(const std::string& path) { return exists(path + run_file::kSettings); }

TrainSettings read_settings(const std::string& folder) {
  TrainSettings settings;
  configure(read_toml(folder + run_file::kSettings), options_of(settings));
  return settings;
}

RunRecord read_run_record(const std::string& folder) {
  const TrainSettings settings = read_settings(folder);
  RunRecord record{.settings = listed(settings),
                   .epochs = settings.epochs,
                   .monitor = settings.monitor,
                   .has_report = exists(folder + run_file::kReport)};
  History& history = record.history;
  for (const char* name : {run_file::kMetrics, run_file::kJournal}) {
    for_each_event(folder + name, [&](const Json& event) { history.add(event); });
  }
  fill_in_rates(history, settings);
  record.has_best = history.scored_on != "test" || exists(folder + run_file::kBest);
  const History::Epoch* best = record.best_epoch();
  const Progress progress{.epoch = history.epochs.empty() ? 0 : history.epochs.back().number,
                          .is_ended = history.is_ended,
                          .best_epoch = best == nullptr ? 0 : best->number};
  record.finished = is_finished(progress, settings) && history.divergence.empty() &&
                    exists(folder + run_file::kModel);
  return record;
}

std::unique_ptr<Scorecard> read_scorecard(const std::string& folder) {
  constexpr std::size_t kMostBytes = 1 << 30;
  const std::string path = folder + run_file::kScorecard;
  return exists(path) ? stored_scorecard(Json::parse(read_file(path, kMostBytes))) : nullptr;
}

std::string title_of(const std::string& folder) {
  const std::string path = absolute_path(folder);
  return path.substr(path.rfind('/') + 1);
}

}  // namespace covey
