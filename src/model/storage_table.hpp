#pragma once

#include "model/model_builder.hpp"

namespace covey {

/// The table that says how `given` is stored as the operation's `parameter`. In a head, whose size
/// is free, that size is not written down.
Property storage_table(const ImportedParameter& given, const Parameter& parameter, bool is_head);

}  // namespace covey
