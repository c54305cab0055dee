#include "train/pacer.hpp"

#include <cmath>

namespace covey {
namespace {

/// The share of the momentum that NAdam uses in the optimiser's step `count`, from 1.
double warmth(const UpdateGroup& group, Index count) {
  return 1 - 0.5 * std::pow(0.96, static_cast<double>(count) * group.momentum_decay);
}

}  // namespace

Pacer::Pacer(const Optimization& optimization, const OptimizerFile* file, Index steps_per_epoch)
    : optimization_(optimization),
      file_(file),
      steps_per_epoch_(steps_per_epoch),
      products_(optimization.groups.size()) {}

double Pacer::momentum(Index step, const UpdateGroup& group) const {
  if (file_ == nullptr || file_->momenta.values.empty()) return group.rule.momentum;
  return file_->momentum(file_->row_of(step, step / steps_per_epoch_), group);
}

op::Pace Pacer::pace(Index step, std::size_t group, double rate) {
  const UpdateGroup& own = optimization_.groups[group];
  const Index count = own.steps_before + step + 1;
  op::Pace pace{.rate = rate / (1 + static_cast<double>(count - 1) * own.rate_decay),
                .momentum = momentum(step, own)};
  pace.first_correction = 1 - std::pow(pace.momentum, count);
  pace.second_correction = 1 - std::pow(own.rule.beta2, count);
  if (count > 1) pace.gradient_share = 1 - own.dampening;
  if (own.rule.optimizer == op::Optimizer::nadam) look_ahead(step, group, pace);
  if (const std::optional<Averaging>& averaging = optimization_.averaging) {
    if (step > 0 || averaging->has_begun) pace.average_share = 1 - averaging->decay;
    pace.takes_average = averaging->overwrite_every > 0 && count % averaging->overwrite_every == 0;
  }
  return pace;
}

void Pacer::look_ahead(Index step, std::size_t group, op::Pace& pace) {
  const UpdateGroup& own = optimization_.groups[group];
  Product& product = products_[group];
  if (product.steps > step) product = {};
  for (; product.steps <= step; ++product.steps)
    product.value *=
        momentum(product.steps, own) * warmth(own, own.steps_before + product.steps + 1);

  const Index count = own.steps_before + step + 1;
  const double so_far = own.momentum_product * product.value;
  const double next = pace.momentum * warmth(own, count + 1);
  pace.gradient_share = (1 - pace.momentum * warmth(own, count)) / (1 - so_far);
  pace.mean_share = next / (1 - so_far * next);
}

}  // namespace covey
