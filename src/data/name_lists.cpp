#include "data/name_lists.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.hpp"
#include "data/label_file.hpp"

namespace covey {
namespace {

template <class Change>
std::string with_files_changed(const std::string& list, const Change& change) {
  std::vector<std::string> names = target_names_in(list);
  for (std::string& name : names) {
    if (labels_file(name)) name = change(name);
  }
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

std::vector<std::string> names_in(const std::string& list) {
  std::vector<std::string> names(list.empty() ? 0 : 1);
  for (const char c : list) {
    if (c == ',') {
      names.emplace_back();
    } else if (c != ' ' || !names.back().empty()) {
      names.back() += c;
    }
  }
  return names;
}

std::vector<std::string> target_names_in(const std::string& list) {
  std::vector<std::string> names = names_in(list);
  const auto is_file = [](const std::string& name) { return labels_file(name).has_value(); };
  return is_file(list) && std::ranges::none_of(names, is_file) ? std::vector{list} : names;
}

std::vector<std::string> target_files_in(const std::string& list) {
  std::vector<std::string> files;
  for (const std::string& name : target_names_in(list)) {
    if (const std::optional<std::string> file = labels_file(name)) files.push_back(*file);
  }
  return files;
}

std::string with_absolute_paths(const std::string& list) {
  return with_files_changed(list, [](const std::string& name) { return absolute_path(name); });
}

std::string without_files(const std::string& list) {
  const std::string rest = with_files_changed(list, [](const std::string& /*name*/) { return ""; });
  return rest.find_first_not_of(',') == std::string::npos ? "" : rest;
}

}  // namespace covey
