#pragma once

#include "formats/attributes.hpp"

namespace covey {

/// Turns the attributes and the data sets of a saved model of format 1 or 2 into those of format 3.
void migrate(Index version, Attributes& attributes, Bundle& sets);

}  // namespace covey
