#include "train/schedule.hpp"

#include <cmath>
#include <numbers>

namespace covey {

double learning_rate(const TrainSettings& settings, Index step, Index total,
                     const Plateau& plateau) {
  const auto ratio = [](Index a, Index b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  const double peak = *settings.lr;
  const Index warmup = settings.warmup_steps;
  if (step < warmup) return peak * ratio(step + 1, warmup);
  const double done = ratio(step - warmup, total - warmup);
  switch (settings.schedule) {
    case Schedule::cosine: return peak * (1 + std::cos(std::numbers::pi * done)) / 2;
    case Schedule::step:
      return ratio(step, total) >= 0.75 ? peak / 100 : ratio(step, total) >= 0.5 ? peak / 10 : peak;
    case Schedule::poly: return peak * std::pow(1 - done, 0.9);
    case Schedule::plateau: return peak / std::pow(10, plateau.cuts);
    case Schedule::constant: break;
  }
  return peak;
}

void note_epoch(const TrainSettings& settings, double score, Plateau& plateau) {
  constexpr double kLeastGain = 1e-4;  // as a share of the score
  const double badness = settings.monitored().badness(score);
  const double least = plateau.least_badness;
  if (badness < least * (least > 0 ? 1 - kLeastGain : 1 + kLeastGain)) {
    plateau = {badness, 0, plateau.cuts};
  } else if (++plateau.idle_epochs > settings.plateau_epochs) {
    plateau = {least, 0, plateau.cuts + 1};
  }
}

}  // namespace covey
