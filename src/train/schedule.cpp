#include "train/schedule.hpp"
#include "base/error.hpp"
#include "run/optimizer_file.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace covey {

namespace {

double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

/// Those of --schedule step, by default after half of the run and after three quarters.
Index cuts_before(const TrainSettings& settings, const Moment& now) {
  if (settings.step_size) return now.epoch / *settings.step_size;
  const auto epochs = static_cast<double>(settings.epochs);
  const double done =
      now.steps_per_epoch > 0 ? ratio(now.step, now.steps_per_epoch) : ratio(now.epoch, 1);
  return std::ranges::count_if(
      settings.milestones.empty() ? std::vector{0.5 * epochs, 0.75 * epochs} : settings.milestones,
      [&](double milestone) { return done >= milestone; });
}

double scheduled(double peak, const TrainSettings& settings, const Moment& now,
                 const Plateau& plateau) {
  const Index step = now.step, warmup = settings.warmup_steps;
  if (step < warmup) return peak * ratio(step + 1, warmup);

  const double done =
      std::min(1.0, ratio(step - warmup, settings.epochs * now.steps_per_epoch - warmup));
  const double floor = std::min(peak, settings.min_lr.value_or(0));
  const auto after = [&](Index cuts) {
    return std::max(floor, peak / std::pow(1 / settings.gamma.value_or(0.1), cuts));
  };
  switch (settings.schedule) {
    case Schedule::cosine:
      return floor + (peak - floor) * (1 + std::cos(std::numbers::pi * done)) / 2;
    case Schedule::step: return after(cuts_before(settings, now));
    case Schedule::poly: return floor + (peak - floor) * std::pow(1 - done, 0.9);
    case Schedule::plateau: return after(plateau.cuts);
    case Schedule::constant: break;
  }
  return peak;
}

}  // namespace

std::vector<double> learning_rates(const TrainSettings& settings, const Moment& now,
                                   const Plateau& plateau) {
  const OptimizerFile* file = settings.optimizer_file.get();
  std::vector<double> rates(file != nullptr ? file->columns() : 1);
  for (Index column = 0; double& rate : rates) {
    const double peak = file != nullptr ? file->rate(file->row_of(now.step, now.epoch), column++)
                                        : settings.lr.value_or(0);
    rate = scheduled(peak, settings, now, plateau);
  }
  return rates;
}

void require_length(const TrainSettings& settings, Index steps_per_epoch) {
  const OptimizerFile* file = settings.optimizer_file.get();
  const bool needs_it = settings.schedule == Schedule::cosine ||
                        settings.schedule == Schedule::poly ||
                        (file != nullptr && !file->momenta.values.empty());
  if (needs_it && steps_per_epoch == 0)
    refuse(
        "the schedule needs the length of an epoch, which the data does not tell; give "
        "--steps-per-epoch");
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
