#pragma once

#include "data/dataset.hpp"

/// Warnings that a network may see its inputs on another scale than was meant.
namespace covey {

/// For inputs whose scale the user has said nothing about.
std::optional<std::string> doubt_of_scale(const Dataset& data);

/// For inputs that lie far from those that a network was or is trained on, as it sees them.
std::optional<std::string> doubt_of_range(const Dataset& data, const ValueRange& trained);

}  // namespace covey
