#include "data/tables/table.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <ranges>
#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// As R, pandas, databases and spreadsheets write a value that they lack.
bool is_missing(const std::string& cell) {
  constexpr std::array kWords{"n/a", "#n/a", "nan", "<na>", "null"};
  return cell == "NA" || std::ranges::count(kWords, lowercase(cell)) > 0;
}

/// Whether it could be the name of a class, but not among numbers.
bool stands_for_missing(const std::string& cell) {
  constexpr std::array kWords{"na", "none", "?", "-", "inf", "-inf"};
  return std::ranges::count(kWords, lowercase(cell)) > 0 || cell.starts_with('#');
}

/// As 1.250,5 and 12% are.
bool is_formatted_number(const std::string& cell) {
  return cell.find_first_not_of("0123456789.,%+- ") == std::string::npos &&
         cell.find_first_of(",%") != std::string::npos;
}

std::optional<double> value_of(const std::string& cell, bool takes_flags) {
  if (takes_flags && lowercase(cell) == "true") return 1;
  if (takes_flags && lowercase(cell) == "false") return 0;
  const std::optional<double> number = number_in(cell);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// As 1,250 does, but 0,125 and 1,25 do not.
bool may_count_thousands(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const std::size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell.front() != '0';
}

/// How many rows come before the headings: they have one cell, and the headings are several words.
Index titles_in(const std::string& path) {
  constexpr Index kMost = 8;
  Records records(path);
  for (Index row = 0; row <= kMost; ++row, records.forget_separator()) {
    const std::optional<Cells> cells = records.next();
    if (!cells) break;
    const auto count = std::ssize(*cells) - std::ranges::count(*cells, "");
    const auto is_number = [](const std::string& cell) { return number_in(cell).has_value(); };
    if (count > 1 || cells->size() > 1) return std::ranges::any_of(*cells, is_number) ? 0 : row;
  }
  return 0;
}

}  // namespace

TextTable::TextTable(const std::string& path) : path_(path) {
  Records records(path);
  for (Index titles = titles_in(path); titles > 0; --titles, records.forget_separator())
    records.next();
  headings_ = records.next().value_or(Cells{});
  heading_line_ = records.line();
  if (headings_.size() == 1 && number_in(headings_.front())) {
    rows_.push_back({records.line(), std::exchange(headings_, {"labels"})});
  }
  while (std::optional<Cells> cells = records.next()) {
    if (cells->size() > headings_.size()) {
      refuse(
          "{} has {} cells, but there are {} headings; a cell with the separator in it, such as "
          "a decimal comma, needs quotes{}",
          records.place(), cells->size(), headings_.size(), rows_.empty() ? doubt_of_title() : "");
    }
    rows_.push_back({records.line(), std::move(*cells)});
    if (rows_.size() * headings_.size() > kMostCells) {
      refuse("{} is past the limit of {} cells", path, with_commas(kMostCells));
    }
  }
  if (rows_.empty()) refuse("{} has no rows below its headings", path);
}

std::string TextTable::doubt_of_title() const {
  return fmt::format(". If line {} is a title above the headings, delete it", heading_line_);
}

std::string TextTable::place(Index row) const {
  return fmt::format("{}, line {}", path_, rows_[row].line);
}

bool TextTable::has_column(const std::string& name) const {
  return std::ranges::count(headings_, lowercase(name), lowercase) > 0;
}

std::size_t TextTable::column_called(const std::string& name, std::string_view option) const {
  const bool is_exact = std::ranges::count(headings_, name) > 0;
  const auto fits = [&](const std::string& heading) {
    return is_exact ? heading == name : lowercase(heading) == lowercase(name);
  };
  const auto count = std::ranges::count_if(headings_, fits);
  if (count == 1) return std::ranges::find_if(headings_, fits) - headings_.begin();
  const auto has_it = [&](const Row& row) {
    return std::ranges::any_of(row.cells, [&](const std::string& cell) {
      return lowercase(cell).find(lowercase(name)) != std::string::npos;
    });
  };
  refuse("{} has {} called '{}' for --{}. Its first row names: {}{}", path_,
         count == 0 ? "no column" : counted(count, "column"), name, option, some_of(headings_, 30),
         std::ranges::any_of(rows_ | std::views::take(8), has_it) ? doubt_of_title() : "");
}

std::string_view TextTable::cell(Index row, std::size_t column) const {
  const Cells& cells = rows_[row].cells;
  return column < cells.size() ? std::string_view(cells[column]) : "";
}

Cells TextTable::texts(std::size_t column) const {
  Cells all;
  for (Index row = 0; row < size(); ++row) {
    if (all.emplace_back(cell(row, column)).empty()) {
      refuse("{}: the cell in the column '{}' is empty", place(row), headings_[column]);
    }
  }
  return all;
}

std::optional<std::vector<double>> TextTable::numbers(std::size_t column, bool needs) const {
  std::vector<double> values(size(), NAN);
  std::optional<Index> first_word, first_missing;
  bool has_names = false, has_numbers = false, has_fractions = false;
  for (Index row = 0; row < size(); ++row) {
    const std::string text(cell(row, column));
    if (text.starts_with('#') && text.ends_with('!'))
      refuse(
          "{}: the column '{}' has '{}', which marks a missing value in a formula that has failed",
          place(row), headings_[column], text);
    if (const auto value = value_of(text, needs)) {
      values[row] = *value;
      has_numbers = true;
      has_fractions |= *value != std::floor(*value);
    } else if (text.empty() || is_missing(text)) {
      first_missing = first_missing.value_or(row);
    } else {
      first_word = first_word.value_or(row);
      has_names |= !stands_for_missing(text) && !is_formatted_number(text);
    }
  }
  if (!first_word && (has_numbers || needs)) {
    check_commas(column);
    return values;
  }
  if (first_word && (!has_names || has_fractions || needs)) {
    refuse("{}: the column '{}' has '{}' where a number should be", place(*first_word),
           headings_[column], cell(*first_word, column));
  }
  texts(column);  // an empty cell could also be a class of its own
  if (first_missing) {
    refuse("{}: the column '{}' has '{}', which marks a missing value", place(*first_missing),
           headings_[column], cell(*first_missing, column));
  }
  return std::nullopt;
}

void TextTable::check_commas(std::size_t column) const {
  std::optional<Index> doubtful;
  for (Index row = 0; row < size(); ++row) {
    if (cell(row, column).find(',') == std::string_view::npos) continue;
    if (!may_count_thousands(cell(row, column))) return;
    doubtful = doubtful.value_or(row);
  }
  if (!doubtful) return;
  refuse(
      "{}: the comma in '{}' could mark decimals or thousands; save the column '{}' with a "
      "decimal point, and without marks for thousands",
      place(*doubtful), cell(*doubtful, column), headings_[column]);
}

}  // namespace covey
