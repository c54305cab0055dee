#pragma once

#include "base/exact_sum.hpp"
#include "objective/objective.hpp"
#include "objective/scorecard.hpp"
#include "objective/task_loss.hpp"

namespace covey {

/// How a model did on a data set.
struct Assessment {
  Scores scores;
  Json per_class;  ///< an object for each class, label or value
};

/// Scores a network's outputs for the samples of one data set, each of which is on one rank. The
/// results do not depend on which. Its memory does not grow with their pixels.
class Scorer {
 public:
  Scorer(const Objective& of, const Dataset& on) : objective(of), task(of.task()), data(on) {}
  virtual ~Scorer() = default;

  void add(Index sample, std::span<const double> outputs);
  /// Once all samples are in. Collective.
  Assessment finish(const Group& group);
  /// The details for a report. Collective, and only the chief gets them.
  std::unique_ptr<Scorecard> card(const Group& group) const;

 protected:
  /// Takes one of this rank's samples, with Objective::estimate of its outputs, unless it has no
  /// weight at all.
  virtual void judge(Index sample, std::span<const double> estimate) = 0;
  /// Sets the scores but the loss, and returns those of each class. Collective.
  virtual std::vector<Json> conclude(const Group& group, Scores& scores) = 0;
  /// Of this rank's samples.
  virtual std::unique_ptr<Scorecard> own_card() const = 0;

  /// Puts `mark` in place of those of a sample's targets whose weight is zero.
  void mark_weightless(Index sample, std::span<double> targets, double mark) const;
  /// A sample's stored targets, with NaN for those that are ignored or have no weight.
  std::vector<double> known_targets(Index sample) const;

  const Objective& objective;
  const Task& task;
  const Dataset& data;

 private:
  std::array<ExactSum, 3> sums_;  ///< the terms, their weight, and Dice
};

/// Of those that are not NaN.
double mean_of_known(std::span<const double> values);

/// The mean of `score` over the items for which it is not NaN.
template <class Items, class Score>
double macro_average(const Items& items, const Score& score) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(std::invoke(score, item));
  return mean_of_known(values);
}

}  // namespace covey
