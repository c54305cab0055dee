#include "base/toml.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/toml_library.hpp"

namespace covey {
namespace {

constexpr int kMostDepth = 16;

Property convert(const toml::node& node, std::string_view key, const std::string& source,
                 int depth) {
  Property value{.kind = Property::Kind::other,
                 .key = std::string(key),
                 .place = fmt::format("{}, line {}", source, node.source().begin.line)};
  if (depth > kMostDepth) value.reject(fmt::format("nested over {} deep", kMostDepth));
  const auto scalar = [&](Property::Kind kind, const auto& held) {
    value.kind = kind;
    value.spelling = fmt::format("{}", held.get());
  };
  if (node.is_string()) scalar(Property::Kind::text, *node.as_string());
  if (node.is_integer()) scalar(Property::Kind::integer, *node.as_integer());
  if (node.is_floating_point()) scalar(Property::Kind::real, *node.as_floating_point());
  if (node.is_boolean()) scalar(Property::Kind::boolean, *node.as_boolean());
  if (const auto* array = node.as_array()) {
    value.kind = Property::Kind::array;
    for (const auto& item : *array) value.items.push_back(convert(item, key, source, depth + 1));
  }
  if (const auto* table = node.as_table()) {
    value.kind = Property::Kind::table;
    std::vector<const toml::key*> names;
    for (const auto& [name, item] : *table) names.push_back(&name);
    std::ranges::sort(names, {}, [](const toml::key* name) {
      return std::pair(name->source().begin.line, name->source().begin.column);
    });
    for (const toml::key* name : names) {
      value.items.push_back(convert(*table->get(*name), name->str(), source, depth + 1));
    }
  }
  return value;
}

/// The parser limits the depth of brackets, but a key such as a.a.a... would overflow its stack.
void limit_dotted_keys(std::string_view text, const std::string& source) {
  constexpr int kMaxDots = 4096;
  for (int dots = 0; const char c : text) {
    dots = c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
    if (dots > kMaxDots) refuse("{} has a line with more than {} dots", source, kMaxDots);
  }
}

}  // namespace

Property parse_toml(std::string_view text, const std::string& source) {
  limit_dotted_keys(text, source);
  try {
    return convert(toml::parse(text), "the file", source, 0);
  } catch (const toml::parse_error& error) {
    refuse("{}, line {}: not valid TOML: {}", source, error.source().begin.line,
           error.description());
  }
}

Property read_toml(const std::string& path) {
  return parse_toml(read_file(path, kMostTomlBytes), path);
}

std::string toml_quoted(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string toml_with_numbers(std::string_view text, std::string_view table, std::string_view key,
                              const std::vector<double>& numbers) {
  toml::table root = toml::parse(text);
  toml::array list;
  for (const double number : numbers) list.push_back(number);
  root.emplace<toml::table>(table).first->second.as_table()->insert_or_assign(key, std::move(list));
  std::ostringstream out;
  out << root << '\n';
  return out.str();
}

}  // namespace covey
