#pragma once

#include <span>
#include <vector>

#include "base/json.hpp"
#include "cluster/group.hpp"

namespace covey {

/// How often one class was the target, the prediction, and both. Each score is NaN where it would
/// divide by zero.
struct ClassCount {
  double actual = 0, predicted = 0, correct = 0;

  /// For a label that is there or not, whatever the others.
  void count(bool is_actual, bool is_predicted) {
    actual += is_actual ? 1 : 0;
    predicted += is_predicted ? 1 : 0;
    correct += is_actual && is_predicted ? 1 : 0;
  }

  double precision() const { return correct / predicted; }
  double recall() const { return correct / actual; }
  /// For pixels it is called Dice.
  double f1() const { return 2 * correct / (actual + predicted); }
  double iou() const { return correct / (actual + predicted - correct); }
  /// How often it was missed, or predicted wrongly.
  double mistakes() const { return actual + predicted - 2 * correct; }

  /// The count of samples, the precision, the recall and F1.
  Json json() const;
};

struct ClassCounts : std::vector<ClassCount> {
  using vector::vector;

  void count(Index actual, Index predicted) {
    ++(*this)[actual].actual;
    ++(*this)[predicted].predicted;
    if (actual == predicted) ++(*this)[actual].correct;
  }
  /// Of as many classes.
  void add(const ClassCounts& more);
  /// Of all ranks. Collective.
  ClassCounts summed(const Group& group) const;

  ClassCount total() const;

  Json json() const;
  static ClassCounts from(const Json& json);
};

}  // namespace covey
