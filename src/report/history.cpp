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
    epochs.push_back({whole("epoch"), whole("step"), number("train_loss"), number("train_accuracy"),
                      number("val_loss"), number("val_accuracy"), number("images_per_second")});
    steps_per_epoch = whole("step") / whole("epoch");
  } else if (kind == "launch") {
    launches.push_back({whole("step"), whole("epochs"), text("task"), text("machine")});
    steps_per_epoch = whole("steps_per_epoch");
    divergence.clear();
  } else if (kind == "time") {
    timed_steps += whole("steps");
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      seconds[i] += event.at(kTimeUseNames[i]).number().value_or(0);
    }
  } else if (kind == "divergence") {
    divergence = text("message");
  }
}

std::vector<Point> History::curve(double Epoch::* score) const {
  constexpr Index kMostPoints = 300;
  std::vector<Point> points;
  for (const Epoch& epoch : epochs) {
    if (!std::isnan(epoch.*score))
      points.push_back({static_cast<double>(epoch.number), epoch.*score});
  }
  return averaged(points, kMostPoints);
}

const History::Epoch* History::best_epoch() const {
  const auto best = std::ranges::min_element(epochs, {}, &Epoch::val_loss);
  return best == epochs.end() || std::isnan(best->val_loss) ? nullptr : &*best;
}

double History::total_seconds() const { return std::reduce(seconds.begin(), seconds.end()); }

std::string RunRecord::status() const {
  return finished ? "finished" : history.divergence.empty() ? "unfinished" : "diverged";
}

}  // namespace covey
