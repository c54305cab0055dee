#pragma once

#include <string>

namespace covey {

/// A CSV field that spreadsheets show as this text and never run as a formula.
std::string csv_field(const std::string& text);
/// The same for a path, which a spreadsheet must not take for a number or a date either, as it
/// would 007 or 2024/05.
std::string csv_path_field(const std::string& path);

}  // namespace covey
