#pragma once

#include "analysis/job_record.hpp"

namespace covey {

/// The scores of consecutive folds. They have a mean only when all are done, since one over the
/// folds that happened to survive would flatter.
class FoldTable {
 public:
  FoldTable(std::vector<JobRecord> records, Index first_fold);

  std::string text() const;
  std::string csv() const;
  Json json() const;

 private:
  struct Spread {
    double mean;
    double deviation;  ///< of a sample: it divides by one less than the count
  };

  Spread spread_of(const std::string& key) const;

  std::vector<JobRecord> records_;
  Index first_fold_;
  Spread loss_, accuracy_;
};

}  // namespace covey
