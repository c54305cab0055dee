#include "train/schedule.hpp"
#include "run/optimizer_file.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace covey {

namespace {

double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

/// Those of --schedule step, by default after half of the run and after three quarters.
Index cuts_before(const TrainSettings& settings, Index step, Index steps_per_epoch) {
  if (settings.step_size) return step / steps_per_epoch / *settings.step_size;
  const auto epochs = static_cast<double>(settings.epochs);
  return std::ranges::count_if(
      settings.milestones.empty() ? std::vector{0.5 * epochs, 0.75 * epochs} : settings.milestones,
      [&](double milestone) { return ratio(step, steps_per_epoch) >= milestone; });
}

double scheduled(double peak, const TrainSettings& settings, Index step, Index steps_per_epoch,
                 const Plateau& plateau) {
  const Index warmup = settings.warmup_steps;
  if (step < warmup) return peak * ratio(step + 1, warmup);

  const double done = ratio(step - warmup, settings.epochs * steps_per_epoch - warmup);
  const double floor = std::min(peak, settings.min_lr.value_or(0));
  const auto after = [&](Index cuts) {
    return std::max(floor, peak / std::pow(1 / settings.gamma.value_or(0.1), cuts));
  };
  switch (settings.schedule) {
    case Schedule::cosine:
      return floor + (peak - floor) * (1 + std::cos(std::numbers::pi * done)) / 2;
    case Schedule::step: return after(cuts_before(settings, step, steps_per_epoch));
    case Schedule::poly: return floor + (peak - floor) * std::pow(1 - done, 0.9);
    case Schedule::plateau: return after(plateau.cuts);
    case Schedule::constant: break;
  }
  return peak;
}

}  // namespace

std::vector<double> learning_rates(const TrainSettings& settings, Index step, Index steps_per_epoch,
                                   const Plateau& plateau) {
  const OptimizerFile* file = settings.optimizer_file.get();
  std::vector<double> rates(file != nullptr ? file->columns() : 1);
  for (Index column = 0; double& rate : rates) {
    const double peak = file != nullptr ? file->rate(file->row_of(step, steps_per_epoch), column++)
                                        : settings.lr.value_or(0);
    rate = scheduled(peak, settings, step, steps_per_epoch, plateau);
  }
  return rates;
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
