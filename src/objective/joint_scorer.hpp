#pragma once

#include <deque>

#include "base/exact_sum.hpp"
#include "objective/outputs.hpp"
#include "objective/scorer.hpp"

namespace covey {

/// How a model did on a data set, with all its outputs.
struct JointAssessment {
  Scores scores;
  Json per_class;  ///< an object with `per_class`, or with `NAME_per_class` for each of several
                   ///< outputs

  /// As `covey eval --json` gives it.
  Json json() const { return scores.counted_json().with(per_class); }
};

/// A Scorer for each output that the data has targets for, or else the means of the model's own
/// losses and metrics.
class JointScorer {
 public:
  JointScorer(const Outputs& outputs, const SampleSet& data);

  /// `values` are one sample's of this output of the model. Those without targets are passed over.
  void add(Index sample, std::size_t output, std::span<const double> values);
  /// Once all samples are in. Collective.
  JointAssessment finish(const Group& group);
  /// The details for a report. Collective, and only the chief gets them. A loss of the model's own
  /// has none.
  std::unique_ptr<Scorecard> card(const Group& group) const;

 private:
  Scores means(const Group& group);

  struct Part {
    Outputs::Trained output;
    Dataset data;
    std::unique_ptr<Scorer> scorer;
  };
  std::deque<Part> parts_;
  std::vector<Outputs::Averaged> averaged_;
  std::vector<ExactSum> sums_;  ///< of those
  Index samples_;
};

}  // namespace covey
