#pragma once

#include "data/opening.hpp"

namespace covey {

/// Where --images lists several arrays, this adds one to each split that has them as its channels,
/// and has the options name it. It does so for the list that a model was trained with too, if the
/// data has all of those. Arrays of different types are each scaled as they would be alone.
/// A list in --labels likewise becomes the channels of the targets.
void stack_channels(const std::string& path, const ModelClues& model, OpenData& data);

}  // namespace covey
