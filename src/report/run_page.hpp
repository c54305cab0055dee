#pragma once

#include <string>

#include "objective/scorecard.hpp"
#include "report/history.hpp"

namespace covey {

/// What there is to show of a run beyond its curves.
struct CardOrExcuse {
  std::unique_ptr<Scorecard> card;
  std::string excuse;  ///< why there is no card, or only that of earlier weights
};

/// The report of one run, as an HTML file.
std::string run_page(const std::string& name, const RunRecord& record, const CardOrExcuse& scores);

}  // namespace covey
