#pragma once

#include "jobs/job_record.hpp"
#include "objective/scores.hpp"

namespace covey {

/// That of its folder.
inline std::string fold_name(Index fold) { return "fold-" + std::to_string(fold); }

/// The scores of consecutive folds. They have a mean only when all are done, since one over the
/// folds that happened to survive would flatter.
class FoldTable {
 public:
  FoldTable(std::vector<JobRecord> records, Index first_fold);

  std::string text() const;
  std::string csv() const;
  Json json() const;

 private:
  std::vector<Scores> all_scores() const;

  std::vector<JobRecord> records_;
  Index first_fold_;
  Scores mean_, deviation_;
};

}  // namespace covey
