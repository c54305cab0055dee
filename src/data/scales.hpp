#pragma once

#include "data/dataset.hpp"

/// Seeing to it that a network gets its inputs on the scale that was meant.
namespace covey {

/// A warning for inputs that are far from 1, and whose scale the user has said nothing about.
std::optional<std::string> doubt_of_scale(const Dataset& data);

/// How a network was or is trained.
struct TrainedScale {
  ValueRange range;  ///< of the bulk of its inputs, as it sees them; empty if that is not known
  std::optional<double> pixel_scale;
};

/// Gives the inputs another of the usual divisors, with a note, if that brings them into the
/// trained range and their own does not.
void adapt_scale(Dataset& data, const TrainedScale& trained);

/// For inputs that lie far from that range.
std::optional<std::string> doubt_of_range(const Dataset& data, const ValueRange& trained);

}  // namespace covey
