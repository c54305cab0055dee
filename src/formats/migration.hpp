#pragma once

#include "formats/attributes.hpp"

namespace covey {

/// Turns the attributes and the data sets of a saved model of format 1 or 2 into today's. Format 3
/// only lacks some lists of the inputs, without which they are read as they were then.
void migrate(Index version, Attributes& attributes, Bundle& sets);

}  // namespace covey
