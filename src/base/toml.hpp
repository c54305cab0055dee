#pragma once

#include "base/property.hpp"

/// TOML, without the parser's large header.
namespace covey {

inline constexpr std::size_t kMostTomlBytes = 1 << 20;

/// `source` names the text in messages.
Property parse_toml(std::string_view text, const std::string& source);
Property read_toml(const std::string& path);

/// `text` as a TOML string.
std::string toml_quoted(const std::string& text);

}  // namespace covey
