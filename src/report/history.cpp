#include "report/history.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace covey {

void History::add(const Json& event) {
  const auto number = [&](const char* key) { return event.at(key).number().value_or(NAN); };
  const auto whole = [&](const char* key) { return event.integer_at(key).value_or(0); };
  const auto text = [&](const char* key) { return event.text_at(key).value_or(""); };
  const std::string kind = text("event");
  step = std::max(step, whole("step"));
  if (kind == "step") {
    losses.push_back({number("step"), number("loss")});
    rates.push_back({number("step"), number("lr")});
  } else if (kind == "epoch" && whole("epoch") > 0) {
    epochs.push_back({whole("epoch"), whole("step"), Scores(event, "train_"), Scores(event, "val_"),
                      number("images_per_second"), event.at("guide_score").number()});
    steps_per_epoch = whole("step") / whole("epoch");
    is_ended = event.at("ended").text() == "true";
    restored.reset();
  } else if (kind == "restored") {
    restored = Scores(event, "val_");
  } else if (kind == "launch") {
    launches.push_back({whole("step"), whole("epochs"), text("task"), text("machine")});
    steps_per_epoch = whole("steps_per_epoch");
    divergence.clear();
    fingerprint.clear();
    if (text("scored_on") == "test") scored_on = "test";
  } else if (kind == "time") {
    timed_steps += whole("steps");
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      seconds[i] += event.at(kTimeUseNames[i]).number().value_or(0);
    }
  } else if (kind == "divergence") {
    divergence = text("message");
  } else if (kind == "end") {
    fingerprint = text("fingerprint");
  }
}

std::vector<Point> History::curve(const std::function<double(const Epoch&)>& value) const {
  constexpr Index kMostPoints = 300;
  std::vector<Point> points;
  for (const Epoch& epoch : epochs) {
    if (!std::isnan(value(epoch)))
      points.push_back({static_cast<double>(epoch.number), value(epoch)});
  }
  return averaged(points, kMostPoints);
}

std::vector<Point> History::curve(Scores Epoch::* split, const ScoreKind& kind) const {
  return curve([&](const Epoch& epoch) { return (epoch.*split)[kind]; });
}

const History::Epoch* History::best_epoch(const ScoreKind& kind) const {
  const auto best = std::ranges::min_element(
      epochs, {}, [&](const Epoch& epoch) { return kind.badness(epoch.validation[kind]); });
  return best == epochs.end() || std::isnan(best->validation[kind]) ? nullptr : &*best;
}

std::vector<ScoreKind> History::kinds() const {
  std::vector<Scores> all;
  for (const Epoch& epoch : epochs) all.insert(all.end(), {epoch.train, epoch.validation});
  return all.empty() ? std::vector{kLoss} : kinds_in(all);
}

double History::total_seconds() const { return std::reduce(seconds.begin(), seconds.end()); }

std::string status_text(RunStatus status) {
  constexpr std::array kNames{"finished", "unfinished", "diverged", "failed",
                              "waiting",  "stopped",    "skipped"};
  return kNames.at(static_cast<std::size_t>(status));
}

const History::Epoch* RunRecord::best_epoch() const {
  const ScoreKind kind = monitor.value_or(kLoss);
  if (!has_best) return nullptr;
  if (history.epochs.empty() || !history.epochs.front().guide_score)
    return history.best_epoch(kind);
  return &*std::ranges::min_element(history.epochs, {}, [&](const History::Epoch& epoch) {
    return kind.badness(epoch.guide_score.value_or(NAN));
  });
}

RunStatus RunRecord::status() const {
  if (finished) return RunStatus::finished;
  return history.divergence.empty() ? RunStatus::unfinished : RunStatus::diverged;
}

}  // namespace covey
