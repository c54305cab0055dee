#pragma once

#include "inference/data_choice.hpp"

namespace covey {

/// A file of another framework's does not say what its outputs stand for, so it takes its task from
/// the data, and also the size of the samples if its weights suit that. Covey's own exports keep
/// their task. A run stays as it is, and so does a file where only inputs are wanted and the data
/// tells nothing. Collective.
Description suited_to(const Group& group, Description model, const DataChoice& choice,
                      Wanted wanted);

}  // namespace covey
