#pragma once

#include "base/property.hpp"

namespace covey {

/// JSON without nulls, in which an infinity is {"real": "inf"}. Refuses `source` as damaged.
Property property_of_json(std::string_view text, const std::string& source);

}  // namespace covey
