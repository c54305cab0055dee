#pragma once

#include "formats/imported_model.hpp"

/// Imported layers, as TOML.
namespace covey {

/// One `key = value` of an inline table.
std::string entry(std::string_view key, const ImportedLayer::Value& value);

/// An inline table of such entries.
std::string inline_table(const std::vector<std::string>& entries);

/// The table that says how `given` is stored as the operation's `parameter`. In a head, whose size
/// is free, that size is not written down.
std::string storage_text(const ImportedParameter& given, const Parameter& parameter, bool is_head);

}  // namespace covey
