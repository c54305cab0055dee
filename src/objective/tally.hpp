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
  /// Adds up each of the `rows` over the ranks, and in the same message `others`. Then it adds up
  /// the rows in their order. Collective.
  static Tally total(const Group& group, std::span<const Tally> rows,
                     std::span<double> others = {});
};

}  // namespace covey
