#pragma once

#include <string>
#include <vector>

namespace covey {

using Row = std::vector<std::string>;

/// Rows in aligned columns: the first `text_columns` to the left, the others to the right.
std::string table_text(const std::vector<Row>& rows, std::size_t text_columns);

}  // namespace covey
