#include "data/tables/targets.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <ranges>
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/classes.hpp"

namespace covey {
namespace {

constexpr const char* kNone = "none";

/// Also of a list as Python prints it.
Cells items_in(std::string_view cell, std::string_view separator) {
  if (cell.starts_with('[') && cell.ends_with(']')) cell = cell.substr(1, cell.size() - 2);
  Cells items;
  for (const auto part : std::views::split(cell, separator)) {
    std::string_view item = trimmed({part.begin(), part.end()});
    if (item.size() > 1 && item.front() == item.back() &&
        (item.front() == '\'' || item.front() == '"'))
      item = item.substr(1, item.size() - 2);
    if (!item.empty()) items.push_back(composed(std::string(item)));
  }
  return items;
}

/// A cell that seems to be a list. Names of classes have spaces too, and share words, but they are
/// not made of each other, and are fewer than their words.
std::optional<std::string> list_among(const std::set<std::string>& cells,
                                      std::string_view separator) {
  std::map<std::string, Index> uses;
  std::set<std::set<std::string>> choices;
  for (const std::string& cell : cells) {
    const Cells items = items_in(cell, separator);
    for (const std::string& item : *choices.emplace(items.begin(), items.end()).first) ++uses[item];
  }
  const bool are_combined = cells.size() > std::min(uses.size(), choices.size());
  const auto is_shared = [&](const std::string& item) { return uses[item] > 1; };
  const auto is_cell = [&](const std::string& item) { return cells.contains(item); };
  for (const std::string& cell : cells) {
    const Cells items = items_in(cell, separator);
    const bool is_word_like = separator == " " || separator == "/" || separator == "+";
    const bool is_list = is_word_like ? are_combined || std::ranges::all_of(items, is_cell)
                                      : std::ranges::any_of(items, is_shared) || separator == "|";
    if (items.size() > 1 && is_list) return cell;
  }
  return std::nullopt;
}

void refuse_lists(const TextTable& table, std::size_t column) {
  std::set<std::string> cells;
  for (Index row = 0; row < table.size(); ++row) {
    if (const std::string_view cell = table.cell(row, column); !cell.empty()) cells.emplace(cell);
  }
  if (std::ranges::all_of(cells, [](const std::string& cell) {
        return number_in(cell) || cell.find_first_not_of("0123456789.,%+-") == std::string::npos;
      }))
    return;
  for (const std::string_view separator : {"|", ";", ",", " ", "/", "+"}) {
    const std::optional<std::string> list = list_among(cells, separator);
    if (!list) continue;
    refuse(
        "{}: '{}' in the column '{}' could be several labels. If so, give --label-separator '{}'; "
        "if each cell is one class, give --label-separator none",
        table.path(), *list, table.headings()[column], separator);
  }
}

TableTargets of_lists(const TextTable& table, std::size_t column, std::string_view separator) {
  std::vector<Cells> rows;
  std::set<std::string> distinct;
  for (Index row = 0; row < table.size(); ++row) {
    const Cells& items = rows.emplace_back(items_in(table.cell(row, column), separator));
    distinct.insert(items.begin(), items.end());
  }
  if (distinct.size() < 2 || distinct.size() * rows.size() > TextTable::kMostCells)
    refuse("{}: the column '{}' has {} for {}, which is too few or too many", table.path(),
           table.headings()[column], counted(std::ssize(distinct), "label"),
           counted(table.size(), "row"));
  TableTargets targets{.names = class_names_among({distinct.begin(), distinct.end()})};
  std::map<std::string, std::size_t> places;
  for (const std::string& name : targets.names) places.emplace(name, places.size());
  targets.values.resize(rows.size() * places.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (const std::string& item : rows[row])
      targets.values[row * places.size() + places.at(item)] = 1;
  }
  return targets;
}

/// As fastai's tables say it too.
std::string split_at(const TextTable& table, Index row, std::size_t column) {
  const std::string cell = lowercase(table.cell(row, column));
  if (lowercase(table.headings()[column]) != "is_valid") return split_called(cell);
  return cell == "true" || cell == "1" ? "val" : cell == "false" || cell == "0" ? "train" : "";
}

bool seems_to_hold_splits(const TextTable& table, std::size_t column) {
  constexpr std::array kHeadings{"split", "splits", "subset", "partition", "is_valid"};
  std::set<std::string> named;
  for (Index row = 0; row < table.size(); ++row) named.insert(split_at(table, row, column));
  return std::ranges::count(kHeadings, lowercase(table.headings()[column])) > 0 ||
         (named.contains("train") && named.size() > 1 && (named.size() > 2 || !named.contains("")));
}

}  // namespace

TableTargets TableTargets::in(const TextTable& table, const std::vector<std::size_t>& columns,
                              const ReadOptions& options) {
  const std::string& separator = options.label_separator;
  if (!separator.empty() && separator != kNone) {
    if (columns.size() > 1) refuse("--label-separator is for one column of --labels");
    TableTargets targets = of_lists(table, columns.front(), separator);
    require_unlike_in_case(targets.names, "labels", table.path(), options.accepted);
    return targets;
  }
  if (columns.size() == 1 && separator.empty() && !options.as_trained.is_early)
    refuse_lists(table, columns.front());
  TableTargets targets{.values = std::vector<double>(columns.size() * table.size())};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto numbers = table.numbers(columns[i], columns.size() > 1);
    if (!numbers) return {table.texts(columns[i])};
    targets.names.push_back(table.headings()[columns[i]]);
    for (Index row = 0; row < table.size(); ++row)
      targets.values[row * columns.size() + i] = (*numbers)[row];
  }
  return targets;
}

std::optional<Cells> splits_in(const TextTable& table, const std::vector<std::size_t>& used,
                               const ReadOptions& options) {
  if (options.splits == kNone) return std::nullopt;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; options.splits.empty() && column < table.headings().size();
       ++column) {
    if (std::ranges::count(used, column) == 0 && seems_to_hold_splits(table, column))
      columns.push_back(column);
  }
  if (!options.splits.empty()) columns = {table.column_called(options.splits, "splits")};
  if (columns.empty()) return std::nullopt;
  if (columns.size() > 1)
    refuse(
        "in {}, both '{}' and '{}' could be the splits; choose with --splits, or give --splits "
        "none",
        table.path(), table.headings()[columns[0]], table.headings()[columns[1]]);

  Cells splits;
  for (Index row = 0; row < table.size(); ++row) {
    if (!splits.emplace_back(split_at(table, row, columns[0])).empty()) continue;
    refuse(
        "{}: the column '{}' has '{}', which is none of train, val and test; if it does not hold "
        "the splits, give --splits none",
        table.place(row), table.headings()[columns[0]], table.cell(row, columns[0]));
  }
  return splits;
}

}  // namespace covey
