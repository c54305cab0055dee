#pragma once

#include "model/model_builder.hpp"

namespace covey::tracing {

/// The model that python/covey/trace has written down, with the arrays that it names as weights.
/// Refuses it with all the calls that Covey cannot repeat, and their lines in the user's code.
ImportedModel replay(std::string_view json, NamedArrays arrays, const std::string& path);

}  // namespace covey::tracing
