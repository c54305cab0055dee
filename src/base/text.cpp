#include "base/text.hpp"

#include <fmt/ranges.h>
#include <simdutf.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/error.hpp"

namespace covey {
namespace {

/// Two letters in the wrong order are one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1), last = row, older = row;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    older = std::exchange(last, row);
    row[0] = i;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = last[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      const bool are_swapped =
          i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      row[j] = std::min({are_swapped ? older[j - 2] + 1 : replace, last[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// Takes one letter or one number from the start of `text`, as a key to sort by.
std::tuple<int, std::size_t, std::string_view> take_piece(std::string_view& text) {
  if (text.empty()) return {-1, 0, ""};
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const int letter = digits.empty() ? static_cast<std::uint8_t>(text.front()) : '0';
  text.remove_prefix(std::max<std::size_t>(1, digits.size()));
  digits.remove_prefix(std::min(digits.size(), digits.find_first_not_of('0')));
  return {letter, digits.size(), digits};
}

}  // namespace

std::string with_commas(Index number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(Index number, std::string_view noun) {
  const char* ending = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : ending);
}

std::string bytes_text(double bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  const int power = std::min<int>(std::ilogb(bytes) / 10, units.size());
  return fmt::format("{:.1f} {}", std::ldexp(bytes, -10 * power), units[power - 1]);
}

std::string duration_text(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string shape_text(const Shape& shape) {
  if (shape.pixels() == 1) return std::to_string(shape.channels());
  return fmt::format("{}", fmt::join(shape, "x"));
}

std::string sample_noun(const Shape& shape) {
  return shape.rank() == 3 ? "image" : shape.rank() == 4 ? "volume" : "sample";
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  for (std::size_t begin = 0; begin < list.size();) {
    const std::size_t end = std::min(list.find(',', begin), list.size());
    const std::string_view item = list.substr(begin, end - begin);
    if (const auto first = item.find_first_not_of(' '); first != std::string_view::npos) {
      items.emplace_back(item.substr(first, item.find_last_not_of(' ') + 1 - first));
    }
    begin = end + 1;
  }
  return items;
}

std::string some_of(std::span<const std::string> items, std::size_t shown) {
  if (items.size() <= shown) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.first(shown), ", "),
                     with_commas(static_cast<Index>(items.size() - shown)));
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._,-:+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string{c};
  return word + '\'';
}

std::string in_lines(std::span<const std::string> items) {
  constexpr std::size_t kShown = 1000;
  const std::string text =
      fmt::format("\n  {}", fmt::join(items.first(std::min(kShown, items.size())), "\n  "));
  return items.size() <= kShown
             ? text
             : fmt::format("{}\n  and {} more", text,
                           with_commas(static_cast<Index>(items.size() - kShown)));
}

bool is_naturally_before(std::string_view one, std::string_view other) {
  for (std::string_view a = one, b = other; !a.empty() || !b.empty();) {
    const auto mine = take_piece(a), theirs = take_piece(b);
    if (mine != theirs) return mine < theirs;
  }
  return one < other;
}

std::size_t utf8_length(std::string_view text) {
  constexpr std::size_t kLongest = 4;
  for (std::size_t length = 1; length <= std::min(kLongest, text.size()); ++length) {
    if (is_utf8(text.substr(0, length))) return length;
  }
  return 0;
}

bool is_utf8(std::string_view text) { return simdutf::validate_utf8(text.data(), text.size()); }

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view letter = text.substr(0, std::max<std::size_t>(1, utf8_length(text)));
    const bool is_control = (letter < " " && letter != "\n" && letter != "\t") ||
                            (letter >= "\x7F" && letter < "\u00A0") || utf8_length(text) == 0;
    for (const char c : letter) {
      shown += is_control ? fmt::format("\\x{:02x}", static_cast<std::uint8_t>(c)) : std::string{c};
    }
    text.remove_prefix(letter.size());
  }
  return shown;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> names,
                       std::string_view before, std::string_view after) {
  const std::string lower = lowercase(word);
  // A name inside the word, as "kernel" in "kernel_size", is nearer than the edits suggest.
  const auto distance = [&](std::string_view name) {
    const bool related = lower.starts_with(name) || name.starts_with(lower);
    return std::pair(!related, edit_distance(lower, name));
  };
  if (names.empty()) return ".";
  const std::string_view nearest = *std::ranges::min_element(names, {}, distance);
  const auto [is_unrelated, edits] = distance(nearest);
  if (is_unrelated && 3 * edits > std::max(lower.size(), nearest.size())) return ".";
  return fmt::format("; did you mean {}{}{}?", before, nearest, after);
}

std::size_t choose(std::string_view word, std::span<const std::string_view> names,
                   std::string_view what) {
  const auto found = std::ranges::find(names, lowercase(word));
  if (found == names.end()) {
    refuse("unknown {} '{}'{} The choices are {}", what, word, suggestion(word, names),
           fmt::join(names, ", "));
  }
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace covey
