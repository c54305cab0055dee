#pragma once

#include <optional>
#include <string>

#include "objective/classification/class_scorecard.hpp"
#include "report/history.hpp"

namespace covey {

/// What there is to show of a run's classes.
struct Scores {
  std::optional<Scorecard> card;
  std::string excuse;  ///< why there is no card, or only that of earlier weights
};

/// The report of one run, as an HTML file.
std::string run_page(const std::string& name, const RunRecord& record, const Scores& scores);

}  // namespace covey
