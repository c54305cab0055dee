#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/field.hpp"

namespace covey {

/// Says why the `labels` of some masks seem to be no classes, and which --threshold makes two of
/// them. It looks at a few masks, for smoothed edges and for a number on each object.
std::optional<std::string> doubt_of_labels(const Field& masks, const std::set<Index>& labels);

}  // namespace covey
