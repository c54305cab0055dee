#pragma once

#include "jobs/job_record.hpp"
#include "jobs/sweep/sweep_plan.hpp"
#include "objective/scores.hpp"

namespace covey {

/// A sweep's runs, best first: by the first --monitor among them, on the data that they were scored
/// on. Those without scores follow in the order of the plan, and so do those on the test split.
class Ranking {
 public:
  /// A record for each run. Both must outlive it. A sweep that an earlier release began
  /// `ranks_all`.
  Ranking(const std::vector<PlannedRun>& runs, const std::vector<JobRecord>& records,
          bool ranks_all);

  std::string text() const;
  std::string csv() const;
  /// An array.
  Json json() const;

 private:
  struct Entry {
    const PlannedRun* run;
    const JobRecord* record;
    Scores scores;
    double samples;  ///< NaN without scores
    std::optional<Index> rank;
  };

  static Entry entry_of(const PlannedRun& run, const JobRecord& record);
  std::vector<std::string> grid_keys() const;

  std::vector<Scores> all_scores() const;

  std::vector<Entry> entries_;
  std::vector<ScoreKind> shown_;
};

}  // namespace covey
