#pragma once

#include "inference/trained_model.hpp"
#include "report/run_page.hpp"
#include "train/problem.hpp"

/// Scorecards for a run's report.
namespace covey {

inline constexpr const char* kNotScored = "no epoch has been scored yet.";
inline constexpr const char* kNoValidation =
    "the run has no validation data. With --data PATH, covey report scores it on other samples.";

/// Scores a run's latest or best weights on its validation data, unless the stored card has that.
/// If the weights or the data are gone, it falls back on the stored card, with an excuse.
/// Collective, and only the chief gets the card. `loaded` is the run's problem, or null to load it
/// if need be.
CardOrExcuse latest_card(const Device& device, const Inference& request, const Problem* loaded,
                         Log& log);

/// Scores a run's latest weights on other data, likewise.
CardOrExcuse card_on(const Device& device, const Inference& inference, Log& log);

}  // namespace covey
