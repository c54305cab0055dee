#include "data/collections/file_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include <numeric>
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"
#include "data/tables/table.hpp"
#include "data/tables/targets.hpp"

namespace covey {
namespace {

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// Finds the files that cells name, as Windows writes paths and as data sets give ids too.
class FileFinder {
 public:
  explicit FileFinder(std::string root) : root_(std::move(root)) {}

  /// Relative to the root. Nothing if there is no such file.
  std::optional<std::string> find(std::string name) {
    if (is_file(name)) return name;
    std::ranges::replace(name, '\\', '/');
    if (is_file(name)) return name;
    const auto& by_stem = pictures_in(folder_of(name));
    const auto [first, end] = by_stem.equal_range(file_name(name));
    if (first == end) return std::nullopt;
    if (std::next(first) != end) {
      refuse("'{}' could be {} or {}", name, first->second, std::next(first)->second);
    }
    return folder_of(name) + first->second;
  }

 private:
  bool is_file(const std::string& name) const {
    return exists(path_in(root_, name)) && !is_folder(path_in(root_, name));
  }

  const std::multimap<std::string, std::string>& pictures_in(const std::string& folder) {
    const auto [known, is_new] = folders_.try_emplace(folder);
    const std::string path = path_in(root_, folder + '.');
    for (const std::string& name : is_new&& is_folder(path) ? visible_names(path) : Cells()) {
      if (has_picture_ending(name)) known->second.emplace(without_ending(name), name);
    }
    return known->second;
  }

  std::string root_;
  std::map<std::string, std::multimap<std::string, std::string>> folders_;
};

/// Those that are missing are named later, with the damaged ones, unless all are.
Cells files_in(const TextTable& table, std::size_t column, const std::string& root) {
  FileFinder finder(root);
  Cells names = table.texts(column);
  bool has_any = false;
  for (std::string& name : names) {
    const std::optional<std::string> found = finder.find(name);
    has_any |= found.has_value();
    name = found.value_or(name);
  }
  if (has_any) return names;
  refuse(
      "{}: there is no file {}, nor any other of the column '{}'; --root names the folder that "
      "they are in",
      table.place(0), path_in(root, names.front()), table.headings()[column]);
}

std::size_t column_of_files(const TextTable& table, const std::string& path,
                            const std::string& given) {
  if (!given.empty()) return table.column_called(given, "files");
  for (std::size_t column = 0; column < table.headings().size(); ++column) {
    if (has_picture_ending(std::string(table.cell(0, column)))) return column;
  }
  refuse("say with --files which column of {} names the images. It has: {}", path,
         some_of(table.headings(), 30));
}

std::vector<std::size_t> columns_of_labels(const TextTable& table, const std::string& given) {
  std::vector<std::size_t> columns;
  for (const std::string& name : std::ranges::count(table.headings(), given) > 0 && !given.empty()
                                     ? Cells{given}
                                     : split_list(given))
    columns.push_back(table.column_called(name, "labels"));
  return columns;
}

void sort_by_splits(Collection& all) {
  std::vector<Index> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index row) {
    return std::string_view("train val test").find(all.splits[row]);
  });
  all.choose(order);
}

/// Such a table usually has a row for each label of a file, or would put one file into two folds.
void refuse_repeats(const TextTable& table, const Cells& names) {
  std::map<std::string_view, Index> rows;
  for (Index row = 0; row < table.size(); ++row) {
    const auto [first, is_new] = rows.emplace(names[row], row);
    if (is_new) continue;
    refuse("{} names {} again, after {}; give each file one row, with a column for each target",
           table.place(row), names[row], table.place(first->second));
  }
}

/// The column whose first cell names one of the folder's images, and the root that it is relative
/// to.
std::optional<std::pair<std::size_t, std::string>> reference_in(const TextTable& table,
                                                                const Collection& folder) {
  for (std::size_t column = 0; column < table.headings().size(); ++column) {
    const std::string tail = '/' + without_ending(std::string(table.cell(0, column)));
    for (Index i = 0; i < folder.size(); ++i) {
      const std::string path = without_ending(folder.path(i));
      if (path.ends_with(tail)) return std::pair(column, path.substr(0, path.size() - tail.size()));
    }
  }
  return std::nullopt;
}

}  // namespace

Collection collection_in_table(const std::string& path, const TableColumns& columns,
                               const std::string& root, const ReadOptions& options) {
  const TextTable table(path);
  Collection all{.origin = path, .root = root.empty() ? folder_of(path) : root};
  all.names = files_in(table, column_of_files(table, path, columns.files), all.root);
  refuse_repeats(table, all.names);
  const std::vector<std::size_t> targets = columns_of_labels(table, options.labels);
  all.splits = splits_in(table, targets, options).value_or(Cells(all.names.size(), "root"));
  if (!options.labels.empty() && !options.masks.empty())
    refuse("give --labels or --masks, not both");
  if (!targets.empty()) {
    auto [labels, values, names] = TableTargets::in(table, targets, options);
    all.labels = std::move(labels);
    all.values = std::move(values);
    all.columns = std::move(names);
  }
  if (!options.masks.empty()) {
    for (const std::string& name :
         files_in(table, table.column_called(options.masks, "masks"), all.root)) {
      all.masks.push_back(path_in(all.root, name));
    }
  }
  const bool has_own = table.has_column(kGroupsName) && lowercase(options.labels) != kGroupsName;
  const std::string groups = columns.groups.empty() && has_own ? kGroupsName : columns.groups;
  if (!groups.empty() && groups != kNoGroups)
    all.groups = table.texts(table.column_called(groups, "groups"));
  sort_by_splits(all);
  return all;
}

void refuse_overlooked_table(const Collection& folder) {
  if (!folder.masks.empty() || !folder.labels.front().empty()) return;
  for (const std::string& file : files_within(folder.root)) {
    if (!has_ending(file, std::array<std::string_view, 2>{".csv", ".tsv"})) continue;
    const std::string path = path_in(folder.root, file);
    std::optional<TextTable> table;
    try {
      table.emplace(path);
    } catch (const Error&) {
      continue;  // it is of no use, then
    }
    const auto reference = reference_in(*table, folder);
    if (!reference || table->headings().size() < 2) continue;
    const auto& [column, root] = *reference;
    Cells others = table->headings();
    others.erase(others.begin() + static_cast<Index>(column));
    refuse(
        "the images in {} are in no class folders, but {} names them. This takes their labels from "
        "it:\n"
        "  covey pack {} --files {} --labels {} --root {} --out FILE.h5",
        folder.root, path, shell_word(path), shell_word(table->headings()[column]),
        shell_word(fmt::format("{}", fmt::join(others, ","))), shell_word(root));
  }
}

}  // namespace covey
