#include "base/table.hpp"

#include <algorithm>

namespace covey {

std::string table_text(const std::vector<Row>& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    if (!text.empty()) text += '\n';
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      text += (i < text_columns ? row[i] + gap : gap + row[i]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return text;
}

}  // namespace covey
