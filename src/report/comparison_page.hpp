#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "objective/scorecard.hpp"
#include "report/history.hpp"

namespace covey {

/// One of the runs in a folder. Its numbers are NaN where it has none.
struct ComparedRun {
  std::string name;  ///< that of its folder
  RunStatus status = RunStatus::waiting;
  std::string error;
  Scores scores;  ///< on the data that it was scored on
  bool may_rank = true;
  double top_eigenvalue = NAN, trace = NAN;
  double seconds = NAN;
  RunRecord training;  ///< empty unless it trains
};

/// A report that ranks runs, as an HTML file.
std::string sweep_page(const std::string& name, std::vector<ComparedRun> runs);

/// The report of a cross-validation. `pooled` holds the samples of all the folds, or is null.
std::string folds_page(const std::string& name, const std::vector<ComparedRun>& folds,
                       const Scorecard* pooled);

}  // namespace covey
