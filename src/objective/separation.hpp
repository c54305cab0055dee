#pragma once

#include <cmath>
#include <vector>

#include "cluster/group.hpp"
#include "objective/roc.hpp"

namespace covey {

/// How well the probability of each class parts its samples from the others, whatever the
/// threshold. Probabilities count as the float32 that predictions are.
class Separation {
 public:
  /// As scikit-learn has them.
  struct Result {
    double auc = NAN;  ///< unless there are both positives and negatives
    double average_precision = 0;
  };

  explicit Separation(Index classes) : positives_(classes), negatives_(classes) {}

  void add(Index which, bool is_positive, double probability) {
    (is_positive ? positives_ : negatives_)[which].push_back(static_cast<float>(probability));
  }

  /// For each class, over the samples of all ranks. Only the positives travel. Collective.
  std::vector<Result> results(const Group& group) const;
  /// Of this rank's samples: one for each class, or if those are many, one for all.
  RocCurves curves() const;

 private:
  std::vector<std::vector<float>> all_positives(const Group& group) const;

  std::vector<std::vector<float>> positives_, negatives_;
};

}  // namespace covey
