#include "base/toml.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml_library.hpp"

namespace covey {
namespace {

constexpr int kMostDepth = 16;

// TOML is UTF-8, but a path may be any bytes. Those that are no UTF-8 are kept as the private
// letters U+10FE80 to U+10FEFF.
constexpr std::string_view kStray = "\xF4\x8F";
constexpr int kStrayRow = 0xB8;

std::string without_stray_bytes(std::string_view text) {
  std::string valid;
  for (std::size_t length = 0; !text.empty();
       text.remove_prefix(std::max<std::size_t>(1, length))) {
    const auto byte = static_cast<std::uint8_t>(text.front());
    length = utf8_length(text);
    valid += length > 0
                 ? std::string(text.substr(0, length))
                 : fmt::format("{}{:c}{:c}", kStray, static_cast<char>(kStrayRow | byte >> 6),
                               static_cast<char>(0x80 | (byte & 0x3F)));
  }
  return valid;
}

std::string with_stray_bytes(std::string text) {
  for (std::size_t at = 0; (at = text.find(kStray, at)) != std::string::npos; ++at) {
    const int row = static_cast<std::uint8_t>(text[at + 2]) - kStrayRow;
    if (row == 2 || row == 3)
      text.replace(at, 4, 1, static_cast<char>(row << 6 | (text[at + 3] & 0x3F)));
  }
  return text;
}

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
  if (node.is_string()) {
    value.kind = Property::Kind::text;
    value.spelling = with_stray_bytes(node.as_string()->get());
  }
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
  out << toml::toml_formatter(toml::value(without_stray_bytes(text)),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

}  // namespace covey
