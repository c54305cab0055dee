#pragma once

#include "kernels/sample_ops.hpp"
#include "objective/scores.hpp"

namespace covey {

class Group;

/// What the loss has found, summed over samples.
struct Tally : op::LossSums {
  double samples = 0;

  /// From the sums that the loss has left for so many samples.
  static Tally of(std::span<const double> sums, Index samples);

  /// Zero if all the targets were ignored.
  double loss() const { return (weight > 0 ? terms / weight : terms) + dice / samples; }
  /// The basic ones.
  Scores scores() const;

  Tally& operator+=(const Tally& more);
};

/// One for each output that is trained, or for each loss and metric of the model's own.
struct Tallies {
  struct OfOutput {
    std::string name;  ///< empty for the only one
    double loss_weight = 1;
    Tally tally;
    bool is_metric = false;  ///< its mean is a score of that name, and no part of the loss
  };
  std::vector<OfOutput> outputs;  ///< none before anything is counted

  double samples() const { return outputs.empty() ? 0 : outputs.front().tally.samples; }
  double loss() const { return scores()[kLoss]; }
  Scores scores() const;
  Tallies& operator+=(const Tallies& more);

  /// Adds up each of the `rows` over the ranks, and in the same message `others`. Then it adds up
  /// the rows in their order. Collective.
  static Tallies total(const Group& group, std::span<const Tallies> rows,
                       std::span<double> others = {});
};

}  // namespace covey
