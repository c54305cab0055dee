#include "base/toml.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml_library.hpp"

namespace covey {
namespace {

Toml convert(const toml::node& node, std::string_view key, const std::string& source, int depth) {
  Toml value{.kind = Toml::Kind::other,
             .key = std::string(key),
             .place = fmt::format("{}, line {}", source, node.source().begin.line)};
  if (depth > Toml::kMaxDepth) value.reject(fmt::format("nested over {} deep", Toml::kMaxDepth));
  const auto scalar = [&](Toml::Kind kind, const auto& held) {
    value.kind = kind;
    value.spelling = fmt::format("{}", held.get());
  };
  if (node.is_string()) scalar(Toml::Kind::text, *node.as_string());
  if (node.is_integer()) scalar(Toml::Kind::integer, *node.as_integer());
  if (node.is_floating_point()) scalar(Toml::Kind::real, *node.as_floating_point());
  if (node.is_boolean()) scalar(Toml::Kind::boolean, *node.as_boolean());
  if (const auto* array = node.as_array()) {
    value.kind = Toml::Kind::array;
    for (const auto& item : *array) value.items.push_back(convert(item, key, source, depth + 1));
  }
  if (const auto* table = node.as_table()) {
    value.kind = Toml::Kind::table;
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

Toml Toml::parse(std::string_view text, const std::string& source) {
  limit_dotted_keys(text, source);
  try {
    return convert(toml::parse(text), "the file", source, 0);
  } catch (const toml::parse_error& error) {
    refuse("{}, line {}: not valid TOML: {}", source, error.source().begin.line,
           error.description());
  }
}

Toml Toml::read(const std::string& path) { return parse(read_file(path, kMaxBytes), path); }

std::string Toml::quoted(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string Toml::with_numbers(std::string_view text, std::string_view table, std::string_view key,
                               const std::vector<double>& numbers) {
  toml::table root = toml::parse(text);
  toml::array list;
  for (const double number : numbers) list.push_back(number);
  root.emplace<toml::table>(table).first->second.as_table()->insert_or_assign(key, std::move(list));
  std::ostringstream out;
  out << root << '\n';
  return out.str();
}

const Toml* Toml::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Toml::key);
  return kind != Kind::table || found == items.end() ? nullptr : &*found;
}

void Toml::allow_only(const std::vector<std::string_view>& names) const {
  if (kind != Kind::table) reject(fmt::format("{} must be a table", key));
  for (const Toml& item : items) {
    if (std::ranges::find(names, item.key) != names.end()) continue;
    item.reject(
        fmt::format("unknown key '{}'; did you mean '{}'?", item.key, nearest(item.key, names)));
  }
}

const std::string& Toml::text() const {
  if (kind != Kind::text) reject(fmt::format("{} must be text in quotes", key));
  return spelling;
}

Index Toml::integer(Index least, Index most) const {
  const Index value = kind == Kind::integer ? std::stoll(spelling) : 0;
  if (kind != Kind::integer || value < least || value > most) {
    reject(fmt::format("{} must be a whole number from {} to {}{}", key, least, most,
                       kind == Kind::integer ? ", not " + spelling : ""));
  }
  return value;
}

double Toml::real() const {
  double value = NAN;
  if (kind == Kind::integer || kind == Kind::real) {
    std::from_chars(spelling.data(), spelling.data() + spelling.size(), value);
  }
  if (!std::isfinite(value)) reject(fmt::format("{} must be a number", key));
  return value;
}

bool Toml::boolean() const {
  if (kind != Kind::boolean) reject(fmt::format("{} must be true or false", key));
  return spelling == "true";
}

std::size_t Toml::choice(const std::vector<std::string_view>& names) const {
  const std::string& word = text();
  try {
    return choose(word, names, key);
  } catch (const Error& error) {
    reject(error.what());
  }
}

std::vector<Toml> Toml::list() const { return kind == Kind::array ? items : std::vector{*this}; }

void Toml::reject(const std::string& problem) const { refuse("{}: {}", place, problem); }

}  // namespace covey
