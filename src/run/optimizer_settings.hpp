#pragma once

#include "exchange/optimization.hpp"
#include "run/settings.hpp"

/// The part of a run's settings that says how it steps.
namespace covey {

inline constexpr std::array<std::string_view, 2> kFormulaNames{"pytorch", "keras"};

Options optimizer_options(TrainSettings& settings);
Options schedule_options(TrainSettings& settings);

/// Fills in the defaults among those, and refuses the ones that do not go together.
void complete_optimizer(TrainSettings& settings);

Optimization optimization_of(const TrainSettings& settings);

}  // namespace covey
