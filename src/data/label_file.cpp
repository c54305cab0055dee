#include "data/label_file.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/listing.hpp"
#include "data/tables/table.hpp"
#include "data/tables/targets.hpp"

namespace covey {
namespace {

using Arrays = std::vector<StoredArray>;

/// What the targets are called among the data's arrays.
constexpr const char* kName = "labels_from_their_file";
constexpr std::array<std::string_view, 3> kTableEndings{".csv", ".tsv", ".txt"};

/// The rows of a table stand for the samples in their order.
Arrays column_of(const std::string& path, const std::string& name, const ReadOptions& options) {
  const TextTable table(path);
  if (name.empty() && table.headings().size() > 1) {
    refuse("{0} has the columns {1}; choose one with --labels {0}:NAME", path,
           some_of(table.headings()));
  }
  const std::size_t column = name.empty() ? 0 : table.column_called(name, "labels");
  if (const auto splits =
          options.as_trained.is_early ? std::nullopt : splits_in(table, {column}, options);
      splits && std::ranges::count(*splits, splits->front()) < table.size()) {
    refuse(
        "{} puts its rows into several splits, but they label one array. Store an array for each "
        "split, or give --splits none to take all rows alike",
        path);
  }
  const auto [labels, values, names] = TableTargets::in(table, {column}, options);
  if (!labels.empty()) return {array_of_texts("labels", path, labels)};
  const auto rows = static_cast<std::size_t>(table.size());
  if (names.size() == 1) return {array_of_numbers("labels", path, values, {rows})};
  return {array_of_numbers("labels", path, values, {rows, names.size()}),
          array_of_texts("class_names", path, names)};
}

/// One, or one for each split. The names of a table's labels may follow.
Arrays targets_in(const std::string& path, const std::string& name, const ReadOptions& options) {
  if (has_ending(path, kTableEndings)) return column_of(path, name, options);
  Arrays all = open_arrays(path);
  if (name.empty() && all.size() == 1) return all;
  Arrays chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const StoredArray& array) {
    if (name.empty()) return role_of(array.name) == Role::targets;
    return has_array(all, name) ? array.name == name
                                : split_in_name(array.name).second == lowercase(name);
  });
  const auto split_of = [](const StoredArray& array) { return split_in_name(array.name).first; };
  std::ranges::sort(chosen, {}, split_of);
  if (chosen.empty() || std::ranges::adjacent_find(chosen, {}, split_of) != chosen.end()) {
    refuse("{1}; choose the targets with --labels {0}:NAME. It holds:{2}", path,
           name.empty() ? path + " has several arrays"
                        : fmt::format("{} has no array '{}'", path, name),
           inventory(all));
  }
  return chosen;
}

/// Those that lie beside the targets.
Arrays groups_in(const std::string& path, const std::string& targets) {
  if (lowercase(targets) == kGroupsName) return {};
  if (!has_ending(path, kTableEndings)) {
    Arrays all = open_arrays(path);
    std::erase_if(
        all, [](const auto& array) { return split_in_name(array.name).second != kGroupsName; });
    return all;
  }
  const TextTable table(path);
  if (!table.has_column(kGroupsName)) return {};
  return {
      array_of_texts(kGroupsName, path, table.texts(table.column_called(kGroupsName, "groups")))};
}

}  // namespace

std::optional<std::string> labels_file(const std::string& labels) {
  for (const std::string& path : {labels, labels.substr(0, labels.rfind(':'))}) {
    if (exists(path) && !is_folder(path)) return path;
  }
  return std::nullopt;
}

std::string name_in_labels_file(const std::string& labels) {
  const std::optional<std::string> path = labels_file(labels);
  return path ? labels.substr(std::min(labels.size(), path->size() + 1)) : labels;
}

void add_label_file(std::vector<StoredArray>& arrays, ReadOptions& options) {
  const std::string given = options.labels;
  const std::optional<std::string> path = labels_file(given);
  if (!path || has_array(arrays, given)) return;
  if (options.images.empty() && arrays.size() == 1) options.images = arrays.front().name;
  const auto add = [&](Arrays more, const std::string& word) {
    for (StoredArray& array : more) {
      const std::string own = split_in_name(array.name).first;
      array.name = canonical(own != "root" ? own : split_in_name(file_name(*path)).first, word);
      if (!has_array(arrays, array.name)) arrays.push_back(std::move(array));
    }
  };
  const std::string name = name_in_labels_file(given);
  Arrays targets = targets_in(*path, name, options);
  if (targets.size() > 1 && targets.back().name == "class_names") {
    add({targets.back()}, kName + std::string("_class_names"));
    targets.pop_back();
  }
  add(targets, kName);
  add(groups_in(*path, name), kGroupsName);
  options.labels = kName;
}

}  // namespace covey
