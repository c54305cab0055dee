#include "base/csv.hpp"

namespace covey {

std::string csv_field(const std::string& text) {
  const bool is_number =
      text.size() > 1 && text.find_first_not_of("0123456789", 1) == std::string::npos;
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !(is_number && text[0] == '-');
  if (!is_formula && text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = is_formula ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_path_field(const std::string& path) {
  const bool may_be_number = path.find_first_not_of("0123456789.,:/-+eE% ") == std::string::npos;
  return csv_field(may_be_number && !path.starts_with('/') ? "./" + path : path);
}

}  // namespace covey
