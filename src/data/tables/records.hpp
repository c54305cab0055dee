#pragma once

#include "data/tables/lines.hpp"

namespace covey {

using Cells = std::vector<std::string>;

/// The rows of a table in text, quoted as in RFC 4180. The first of a tab, a semicolon, a comma and
/// a bar that the first row has parts the cells, or else `otherwise` does. Rows that are empty or
/// begin with "# " are passed over, and so are the spaces around a cell.
class Records {
 public:
  explicit Records(std::string path, char otherwise = ',');

  /// Without the empty cells at its end. Nothing after the last.
  std::optional<Cells> next();
  /// Has the next row choose the separator again.
  void forget_separator() { separator_.reset(); }
  std::string place() const { return lines_.place(); }
  Index line() const { return lines_.number(); }

 private:
  Cells split(std::string line);
  std::string take_quoted(std::string& line, std::size_t& at);

  Lines lines_;
  char otherwise_;
  std::optional<char> separator_;
};

/// The number in a cell, which may have a decimal comma, and spaces between its thousands. It may
/// be NaN or infinite.
std::optional<double> number_in(std::string_view cell);

}  // namespace covey
