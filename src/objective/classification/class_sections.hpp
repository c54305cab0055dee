#pragma once

#include "objective/classification/class_scorecard.hpp"
#include "page/markup.hpp"

namespace covey {

/// The confusion matrix, the scores of each class, and the worst mistakes. Of many classes it shows
/// those that do worst. `scorer` completes "as scored by".
Markup score_sections(const Scorecard& card, const std::string& scorer);

}  // namespace covey
