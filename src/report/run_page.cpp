#include "report/run_page.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "page/page.hpp"
#include "report/score_display.hpp"

namespace covey {
namespace {

using Epoch = History::Epoch;
using Scale = Chart::Scale;

constexpr std::size_t kTraining = 0, kValidation = 1, kOther = 2;  // colours
constexpr std::array<const char*, kTimeUseNames.size()> kTimeUseTitles{
    "Loading the data", "Planning the steps",  "Computing the steps", "Exchanging between ranks",
    "Feeding the GPU",  "Waiting for the GPU", "Validating",          "Saving"};

Markup progress_tile(const RunRecord& record) {
  const History& history = record.history;
  const Index done = std::ssize(history.epochs);
  const std::string steps = counted(history.step, "step");
  if (done == record.epochs) return page::tile("Epochs", with_commas(done), steps);
  return page::tile("Epochs",
                    fmt::format("{} of {}", with_commas(done), with_commas(record.epochs)),
                    record.finished ? "stopped early, after " + steps : steps);
}

Markup score_tiles(const RunRecord& record) {
  const History& history = record.history;
  if (history.epochs.empty()) return {};
  const Epoch& last = history.epochs.back();
  const ScoreOrder order(std::array{last.validation.exist() ? last.validation : last.train},
                         record.monitor);
  Markup validation, training;
  for (const ScoreKind& kind : order.shown()) {
    if (const Epoch* best = history.best_epoch(kind)) {
      const std::string note =
          !record.has_best  ? "in the last epoch"
          : best != &last   ? fmt::format("best: {}, epoch {}", shown(kind, best->validation[kind]),
                                          with_commas(best->number))
          : last.number > 1 ? "best of all epochs"
                            : "after one epoch";
      validation +=
          page::tile(title_of(kind, history.scored_on), shown(kind, last.validation[kind]), note);
    }
    const bool has_room = kind == kLoss || order.shown().size() < 4;
    if (!last.train.has(kind) || !has_room) continue;
    training +=
        page::tile(title_of(kind, "Training"), shown(kind, last.train[kind]), "in the last epoch");
  }
  return validation += training;
}

Markup tiles(const RunRecord& record) {
  const History& history = record.history;
  Markup all = score_tiles(record);
  all += progress_tile(record);
  if (history.timed_steps > 0 && history.timed_steps >= history.step) {
    all +=
        page::tile("Time", duration_text(history.total_seconds()),
                   history.epochs.empty()
                       ? ""
                       : page::whole(history.epochs.back().images_per_second) + " images a second");
  }
  if (!history.fingerprint.empty())
    all += page::tile("Fingerprint", history.fingerprint, "of the last weights");
  return markup("<dl class='tiles'>{}</dl>\n", all);
}

/// The axis that a run's curves share: its epochs, or its steps while those are few.
class Course {
 public:
  explicit Course(const History& history)
      : history_(history), by_epoch_(history.epochs.size() > 2 && history.steps_per_epoch > 0) {}

  Chart::Axis axis() const {
    const auto steps = static_cast<double>(history_.step);
    return {by_epoch_ ? "epoch" : "step", Scale::whole, 0,
            by_epoch_ ? steps / epoch_length() : steps};
  }

  std::vector<Point> of_steps(const std::vector<Point>& points) const {
    constexpr Index kMostPoints = 300;
    return scaled(averaged(points, kMostPoints), by_epoch_ ? 1 / epoch_length() : 1);
  }
  std::vector<Point> of_epochs(const std::vector<Point>& points) const {
    return scaled(points, by_epoch_ ? 1 : epoch_length());
  }

 private:
  double epoch_length() const { return static_cast<double>(history_.steps_per_epoch); }
  static std::vector<Point> scaled(std::vector<Point> points, double factor) {
    for (Point& point : points) point.x *= factor;
    return points;
  }

  const History& history_;
  bool by_epoch_;
};

Markup score_cells(const Scores& scores, std::span<const ScoreKind> kinds) {
  Markup cells;
  for (const ScoreKind& kind : kinds) cells += markup("<td>{}", shown(kind, scores[kind]));
  return cells;
}

/// Only the first names the split.
Markup score_headings(const std::string& split, std::span<const ScoreKind> kinds) {
  Markup cells;
  for (const ScoreKind& kind : kinds) {
    cells += markup("<th>{}{}", cells.empty() ? split + ' ' : "", kind.full_title());
  }
  return cells;
}

Markup epoch_table(const RunRecord& record) {
  constexpr Index kMostRows = 200;
  const History& history = record.history;
  if (history.epochs.empty()) return {};
  const Index count = std::ssize(history.epochs);
  const Index stride = divide_up(count, kMostRows);
  const Epoch* best = record.best_epoch();
  const std::vector<ScoreKind> kinds = history.kinds(),
                               basic = kinds_in({&history.epochs.back().train, 1});
  Markup rows;
  for (const Epoch& epoch : history.epochs) {
    if (epoch.number % stride != 0 && &epoch != best && &epoch != &history.epochs.back()) continue;
    rows +=
        markup("<tr class='{}'><th>{}<td>{}{}{}<td>{}</tr>\n", &epoch == best ? "best" : "",
               with_commas(epoch.number), with_commas(epoch.step), score_cells(epoch.train, basic),
               score_cells(epoch.validation, kinds), page::whole(epoch.images_per_second));
  }
  const Markup head =
      markup("<th class='left'>epoch<th>step{}{}<th>images a second",
             score_headings("training", basic), score_headings(history.scored_on, kinds));
  return markup("<details class='card'><summary>The numbers of {}</summary>{}</details>\n",
                stride == 1 ? "each epoch" : fmt::format("one epoch in {}", stride),
                page::table("epochs", head, rows));
}

Chart chart_of(const ScoreKind& kind, const RunRecord& record) {
  const History& history = record.history;
  const Course course(history);
  std::vector<Chart::Series> series{
      {"training", course.of_epochs(history.curve(&Epoch::train, kind)), kTraining},
      {history.scored_on, course.of_epochs(history.curve(&Epoch::validation, kind)), kValidation}};
  // Only the loss is logged for batches, and fewer of those than epochs would add only noise.
  if (kind == kLoss && history.losses.size() > history.epochs.size()) {
    series.insert(series.begin(),
                  {"batches", course.of_steps(history.losses), kTraining,
                   history.epochs.empty() ? Chart::Style::line : Chart::Style::faint});
  }
  Chart chart = score_chart(kind, title_of(kind), course.axis(), series);
  if (history.epochs.size() == 1 && chart.y.scale != Scale::logarithmic && !kind.is_own &&
      kind.name != kR2.name && kind.name != kPsnr.name) {
    chart.y.least = 0;
    if (kind.scale != ScoreKind::Scale::error) chart.y.most = 1;
  }
  if (const Epoch* best = record.best_epoch(); best != nullptr && history.epochs.size() > 1) {
    chart.mark = {course.of_epochs({{static_cast<double>(best->number)}}).front().x,
                  fmt::format("best {}: epoch {}", record.monitor.value_or(kLoss).full_title(),
                              with_commas(best->number))};
  }
  return chart;
}

Markup curves(const RunRecord& record) {
  const History& history = record.history;
  const Course course(history);
  const Chart rate{
      "Learning rate", course.axis(), {.least = 0}, {{"", course.of_steps(history.rates), kOther}}};
  std::vector<Markup> charts;
  for (const ScoreKind& kind : history.kinds())
    charts.push_back(page::card(chart_of(kind, record)));
  charts.push_back(page::card(rate));
  Markup all;
  if (history.losses.size() < 2 && history.epochs.size() < 2) {
    all = markup(
        "<p>Too few steps were logged for a curve of the loss; a lower --log-every gives one.</p>");
  }
  all += page::cards(charts);
  return all += epoch_table(record);
}

Markup details(const CardOrExcuse& scores) {
  if (!scores.card) return scores.excuse.empty() ? Markup() : missing_scorecard(scores.excuse);
  Markup all = scores.card->sections("the weights of step " + with_commas(scores.card->step));
  if (!scores.excuse.empty()) all += page::notice("Later weights are not scored: " + scores.excuse);
  return all;
}

std::string seconds_text(double seconds) {
  return seconds < 0.9995 ? fmt::format("{:.0f}ms", 1e3 * seconds) : duration_text(seconds);
}

Markup time_by_use(const History& history) {
  const double total = history.total_seconds();
  if (total == 0) {
    return page::card("Time by part", "", page::notice("This run has recorded no times."));
  }
  Markup rows;
  for (std::size_t i = 0; i < history.seconds.size(); ++i) {
    const double seconds = history.seconds[i];
    if (seconds == 0) continue;
    rows += markup("<tr><th>{}<td>{}<td>{}<td class='wide'>{}</tr>\n", kTimeUseTitles[i],
                   seconds_text(seconds), page::percent(seconds / total, 1),
                   page::bar(seconds / total));
  }
  const std::string steps =
      history.timed_steps < history.step
          ? fmt::format(", for the {} of {} steps that were timed",
                        with_commas(history.timed_steps), with_commas(history.step))
          : "";
  return page::card(
      "Time by part",
      fmt::format("{} on rank 0{}. covey bench divides a step by layer.", seconds_text(total),
                  steps),
      page::table("chores", markup("<th class='left'>part<th>time<th>share<th class='wide'>"),
                  rows));
}

Markup launches(const History& history) {
  constexpr std::size_t kMostRows = 20;
  const auto& all = history.launches;
  if (all.empty()) return {};
  Markup rows;
  for (std::size_t i = all.size() - std::min(all.size(), kMostRows); i < all.size(); ++i) {
    rows += markup("<tr><th>{}<td>{}<td class='prose'>{}</tr>\n", i + 1, with_commas(all[i].step),
                   all[i].machine);
  }
  const Markup head = markup("<th class='left'>launch<th>from step<th class='left'>ran on");
  return markup(
      "<details class='card'><summary>{} on {}</summary>{}</details>\n",
      all.size() == 1 ? "One launch," : with_commas(std::ssize(all)) + " launches, the last",
      all.back().machine, page::table("launches", head, rows));
}

Markup time_spent(const History& history) {
  const Course course(history);
  const Chart speed{"Images a second",
                    course.axis(),
                    {.least = 0},
                    {{"", course.of_epochs(history.curve(&Epoch::images_per_second)), kTraining}},
                    {170, 380}};
  Markup all =
      page::cards({time_by_use(history), history.epochs.size() > 1 ? page::card(speed) : Markup()});
  return all += launches(history);
}

}  // namespace

std::string run_page(const std::string& name, const RunRecord& record, const CardOrExcuse& scores) {
  const History& history = record.history;
  Markup body;
  if (!history.divergence.empty()) body += page::notice("Diverged: " + history.divergence);
  body += tiles(record);
  body += page::section("curves", "Curves", curves(record));
  body += details(scores);
  body += page::section("time", "Where the time went", time_spent(history));
  body += page::section("settings", "Settings", page::settings(record.settings));
  const std::string task = history.launches.empty() ? "" : history.launches.back().task;
  return page::document({"Training run", name, status_text(record.status()), task}, body);
}

}  // namespace covey
