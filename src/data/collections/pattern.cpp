#include "data/collections/pattern.hpp"

#include <algorithm>
#include <array>

#include <ranges>
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

constexpr std::array<std::string_view, 5> kPlaceholders{"id", "class", "channel", "split", "group"};
constexpr const char* kAnything = "*";

std::string value_of(const Pattern::Values& values, const char* name) {
  return values.contains(name) ? values.at(name) : "";
}

/// An id is as long as it can be before a channel. Else one that is a number settles it.
Pattern::Values meant_among(std::vector<Pattern::Values> ways, const std::string& path,
                            const std::string& pattern) {
  const auto keep_least = [&](const auto& score) {
    const auto least = score(std::ranges::min(ways, {}, score));
    std::erase_if(ways, [&](const Pattern::Values& way) { return score(way) != least; });
  };
  keep_least([](const Pattern::Values& way) { return value_of(way, "channel").size(); });
  keep_least([](const Pattern::Values& way) {
    return value_of(way, "id").find_first_not_of("0123456789") != std::string::npos;
  });
  for (const auto& [name, value] : ways.front()) {
    if (value == ways.back().at(name)) continue;
    refuse("{} fits the pattern {} in two ways: its {{{}}} could be '{}' or '{}'", path, pattern,
           name, value, ways.back().at(name));
  }
  return ways.front();
}

}  // namespace

bool is_pattern(const std::string& path) {
  return path.find_first_of("{*") != std::string::npos && !exists(path);
}

Pattern::Pattern(const std::string& text)
    : text_(is_pattern(text) ? text : path_in(text, "{id}.*")) {
  const std::size_t start =
      is_pattern(text) ? text.rfind('/', text.find_first_of("{*")) + 1 : text_.rfind('/') + 1;
  root_ = text_.substr(0, start);
  std::string_view rest = std::string_view(text_).substr(start);
  takes_any_ending_ = rest.ends_with(".*");
  rest.remove_suffix(takes_any_ending_ ? 2 : 0);

  for (levels_.emplace_back(); !rest.empty();) {
    Parts& parts = levels_.back();
    const bool is_placeholder = rest[0] == '{' || rest[0] == '*';
    if (rest[0] == '{' && rest.find('}') == std::string_view::npos)
      refuse("the pattern {} lacks a }}", text);
    const std::string_view piece =
        rest.substr(0, rest[0] == '{' ? rest.find('}') + 1
                                      : std::max<std::size_t>(1, rest.find_first_of("{*/")));
    rest.remove_prefix(piece.size());
    if (is_placeholder && !parts.empty() && parts.back().is_placeholder)
      refuse("the pattern {} needs some text between its placeholders", text);
    if (piece == "/") {
      if (!parts.empty()) levels_.emplace_back();
    } else if (piece[0] == '{') {
      parts.push_back({std::string(kPlaceholders[choose(piece.substr(1, piece.size() - 2),
                                                        kPlaceholders, "placeholder")]),
                       true});
    } else {
      parts.push_back({composed(std::string(piece)), is_placeholder});
    }
  }
}

bool Pattern::has(const std::string& placeholder) const {
  return std::ranges::any_of(levels_ | std::views::join, [&](const Part& part) {
    return part.is_placeholder && part.text == placeholder;
  });
}

void Pattern::find_ways(std::span<const Part> parts, std::string_view name, const Values& known,
                        std::vector<Values>& ways) {
  constexpr std::size_t kMostWays = 256;
  if (parts.empty() && name.empty()) ways.push_back(known);
  if (parts.empty() || ways.size() > kMostWays) return;
  const auto& [text, is_placeholder] = parts.front();
  if (!is_placeholder || known.contains(text)) {
    const std::string& wanted = is_placeholder ? known.at(text) : text;
    // Cameras write endings in capitals.
    const bool is_ending =
        !is_placeholder && parts.size() == 1 && lowercase(name) == lowercase(wanted);
    if (name.starts_with(wanted) || is_ending)
      find_ways(parts.subspan(1), name.substr(wanted.size()), known, ways);
    return;
  }
  Values more = known;
  for (std::size_t length = text == kAnything ? 0 : 1; length <= name.size(); ++length) {
    if (text != kAnything) more[text] = name.substr(0, length);
    find_ways(parts.subspan(1), name.substr(length), more, ways);
  }
}

void Pattern::search(std::size_t level, const std::string& folder, const Values& known,
                     std::vector<Match>& found) const {
  const bool is_last = level + 1 == levels_.size();
  for (const std::string& name : visible_names(root_ + folder + '.')) {
    if (is_last && takes_any_ending_ && !has_picture_ending(name)) continue;
    std::vector<Values> ways;
    find_ways(levels_[level], composed(is_last && takes_any_ending_ ? without_ending(name) : name),
              known, ways);
    const std::string path = fmt::format("{}{}{}", root_, folder, name);
    if (!ways.empty() && !is_last) require_sound_link(path);
    if (ways.empty() || is_folder(path) == is_last) continue;
    const Values values = meant_among(std::move(ways), path, text_);
    is_last ? found.push_back({folder + name, values})
            : search(level + 1, folder + name + '/', values, found);
  }
}

std::vector<Pattern::Match> Pattern::matches() const {
  std::vector<Match> found;
  search(0, "", {}, found);
  if (found.empty()) refuse("no file fits the pattern {}", text_);
  return found;
}

}  // namespace covey
