#pragma once

#include "graph/declaration.hpp"

namespace covey {

/// The list of sides under `key`, if there is one. Each axis that KEY_by_batch names is multiplied
/// by the size of the batch, as those of gathered samples are.
std::optional<Property> sides_for_batch(const Declaration& d, const std::string& key);
/// Whether attributes have such a list.
bool follow_batch(const Property& attributes);

}  // namespace covey
