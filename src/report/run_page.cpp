#include "report/run_page.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "objective/classification/class_sections.hpp"
#include "page/page.hpp"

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

Markup tiles(const RunRecord& record) {
  const History& history = record.history;
  Markup all;
  if (const Epoch* best = history.best_epoch()) {
    const Epoch& last = history.epochs.back();
    const Epoch& sharpest = *std::ranges::max_element(history.epochs, {}, &Epoch::val_accuracy);
    const auto best_text = [&](const Epoch& epoch, const std::string& value) {
      if (&epoch == &last)
        return std::string(last.number > 1 ? "best of all epochs" : "after one epoch");
      return fmt::format("best: {}, epoch {}", value, with_commas(epoch.number));
    };
    all += page::tile("Validation accuracy", page::percent(last.val_accuracy),
                      best_text(sharpest, page::percent(sharpest.val_accuracy)));
    all += page::tile("Validation loss", page::loss(last.val_loss),
                      best_text(*best, page::loss(best->val_loss)));
  }
  if (!history.epochs.empty()) {
    const Epoch& last = history.epochs.back();
    all += page::tile("Training accuracy", page::percent(last.train_accuracy), "in the last epoch");
    all += page::tile("Training loss", page::loss(last.train_loss), "in the last epoch");
  }
  all += progress_tile(record);
  if (history.timed_steps > 0 && history.timed_steps >= history.step) {
    all +=
        page::tile("Time", duration_text(history.total_seconds()),
                   history.epochs.empty()
                       ? ""
                       : page::whole(history.epochs.back().images_per_second) + " images a second");
  }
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
  std::vector<Point> of_epochs(double Epoch::* score) const {
    return scaled(history_.curve(score), by_epoch_ ? 1 : epoch_length());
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

Markup epoch_table(const History& history) {
  constexpr Index kMostRows = 200;
  if (history.epochs.empty()) return {};
  const Index count = std::ssize(history.epochs);
  const Index stride = divide_up(count, kMostRows);
  const Epoch* best = history.best_epoch();
  Markup rows;
  for (const Epoch& epoch : history.epochs) {
    if (epoch.number % stride != 0 && &epoch != best && &epoch != &history.epochs.back()) continue;
    rows += markup("<tr class='{}'><th>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}</tr>\n",
                   &epoch == best ? "best" : "", with_commas(epoch.number), with_commas(epoch.step),
                   page::loss(epoch.train_loss), page::percent(epoch.train_accuracy),
                   page::loss(epoch.val_loss), page::percent(epoch.val_accuracy),
                   page::whole(epoch.images_per_second));
  }
  const Markup head = markup(
      "<th class='left'>epoch<th>step<th>training loss<th>accuracy<th>validation loss<th>accuracy"
      "<th>images a second");
  return markup("<details class='card'><summary>The numbers of {}</summary>{}</details>\n",
                stride == 1 ? "each epoch" : fmt::format("one epoch in {}", stride),
                page::table("epochs", head, rows));
}

Chart loss_chart(const History& history) {
  const Course course(history);
  // Fewer batches than epochs would add only noise.
  const bool with_batches = history.losses.size() > history.epochs.size();
  Chart chart = page::loss_chart(
      "Loss", course.axis(),
      {{"batches", with_batches ? course.of_steps(history.losses) : std::vector<Point>(), kTraining,
        history.epochs.empty() ? Chart::Style::line : Chart::Style::faint},
       {"training", course.of_epochs(&Epoch::train_loss), kTraining},
       {"validation", course.of_epochs(&Epoch::val_loss), kValidation}});
  if (history.epochs.size() == 1 && chart.y.scale == Scale::linear) chart.y.least = 0;
  return chart;
}

Chart accuracy_chart(const History& history) {
  const Course course(history);
  const Chart::Axis fitted{.scale = Scale::percent}, whole{"", Scale::percent, 0, 1};
  return {"Accuracy",
          course.axis(),
          history.epochs.size() > 1 ? fitted : whole,
          {{"training", course.of_epochs(&Epoch::train_accuracy), kTraining},
           {"validation", course.of_epochs(&Epoch::val_accuracy), kValidation}}};
}

Markup curves(const History& history) {
  const Course course(history);
  const Chart rate{
      "Learning rate", course.axis(), {.least = 0}, {{"", course.of_steps(history.rates), kOther}}};
  Markup all;
  if (history.losses.size() < 2 && history.epochs.size() < 2) {
    all = markup(
        "<p>Too few steps were logged for a curve of the loss; a lower --log-every gives one.</p>");
  }
  all += page::cards(
      {page::card(loss_chart(history)), page::card(accuracy_chart(history)), page::card(rate)});
  return all += epoch_table(history);
}

Markup classes(const Scores& scores) {
  if (!scores.card) {
    return page::section(
        "classes", "Classes",
        page::notice("The confusion matrix, the scores by class and the worst mistakes are left "
                     "out: " +
                     scores.excuse));
  }
  Markup all =
      score_sections(*scores.card, "the weights of step " + with_commas(scores.card->step));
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
                    {{"", course.of_epochs(&Epoch::images_per_second), kTraining}},
                    {170, 380}};
  Markup all =
      page::cards({time_by_use(history), history.epochs.size() > 1 ? page::card(speed) : Markup()});
  return all += launches(history);
}

}  // namespace

std::string run_page(const std::string& name, const RunRecord& record, const Scores& scores) {
  const History& history = record.history;
  Markup body;
  if (!history.divergence.empty()) body += page::notice("Diverged: " + history.divergence);
  body += tiles(record);
  body += page::section("curves", "Curves", curves(history));
  body += classes(scores);
  body += page::section("time", "Where the time went", time_spent(history));
  body += page::section("settings", "Settings", page::settings(record.settings));
  const std::string task = history.launches.empty() ? "" : history.launches.back().task;
  return page::document({"Training run", name, record.status(), task}, body);
}

}  // namespace covey
