#include "train/schedule.hpp"

#include <cmath>
#include <numbers>

namespace covey {

double learning_rate(const TrainSettings& settings, Index step, Index total) {
  const auto ratio = [](Index a, Index b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  const double peak = *settings.lr;
  const Index warmup = settings.warmup_steps;
  if (step < warmup) return peak * ratio(step + 1, warmup);
  if (settings.schedule == Schedule::cosine) {
    return peak * (1 + std::cos(std::numbers::pi * ratio(step - warmup, total - warmup))) / 2;
  }
  if (settings.schedule == Schedule::step) {
    return ratio(step, total) >= 0.75 ? peak / 100 : ratio(step, total) >= 0.5 ? peak / 10 : peak;
  }
  return peak;
}

}  // namespace covey
