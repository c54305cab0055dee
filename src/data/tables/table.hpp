#pragma once

#include "data/tables/records.hpp"

namespace covey {

/// A table whose first row names its columns. Titles above that, of one cell each, are passed over.
class TextTable {
 public:
  static constexpr std::size_t kMostCells = 1 << 28;

  /// A table of one column needs no heading if it begins with a number.
  explicit TextTable(const std::string& path);

  const std::string& path() const { return path_; }
  const Cells& headings() const { return headings_; }
  Index size() const { return std::ssize(rows_); }
  /// Of a row, for messages.
  std::string place(Index row) const;

  /// Letter case matters only among headings that are otherwise the same. Refuses a name that is
  /// missing or is there twice, as the value of `option`.
  std::size_t column_called(const std::string& name, std::string_view option) const;
  bool has_column(const std::string& name) const;
  /// It may be empty.
  std::string_view cell(Index row, std::size_t column) const;

  /// Refuses an empty cell.
  Cells texts(std::size_t column) const;
  /// Nothing if the column holds names. TRUE and FALSE are numbers if it `needs` some. Missing ones
  /// are NaN. Refuses numbers among words, and names that are missing.
  std::optional<std::vector<double>> numbers(std::size_t column, bool needs = false) const;

 private:
  struct Row {
    Index line;
    Cells cells;
  };

  /// A sentence for a refusal, if the first row may be a title and not the headings.
  std::string doubt_of_title() const;
  void check_commas(std::size_t column) const;

  std::string path_;
  Cells headings_;
  Index heading_line_ = 0;
  std::vector<Row> rows_;
};

}  // namespace covey
