#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

/// Words and numbers as they appear in messages.
namespace covey {

std::string with_commas(Index number);                     ///< "60,000"
std::string counted(Index number, std::string_view noun);  ///< "1 rank", "2 ranks"
std::string bytes_text(double bytes);                      ///< "11.2 MiB"
std::string duration_text(double seconds);                 ///< "4.2s", "3m07s", "2h05m"
std::string shape_text(const Shape& shape);                ///< "28x28x1", or "128" if flat
std::string sample_noun(const Shape& shape);               ///< "image", "volume", "sample"

std::string lowercase(std::string_view text);

/// Without the NULs that pad a text of fixed length.
inline std::string unpadded(std::string_view text) {
  return std::string(text.substr(0, text.find('\0')));
}

/// The number that all of `text` spells, if there is one that T holds.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

/// The items of a comma-separated list, without the spaces around them.
std::vector<std::string> split_list(std::string_view list);

/// The first few, with commas between them, and then how many more there are.
std::string some_of(std::span<const std::string> items, std::size_t shown = 10);

/// Quoted, if a shell would not take it as it is.
std::string shell_word(std::string_view text);

/// Each on an indented line of its own, as far as anyone would read.
std::string in_lines(std::span<const std::string> items);

/// The order in which "part2" comes before "part10".
bool is_naturally_before(std::string_view one, std::string_view other);

/// The bytes of the letter that `text` begins with; 0 if that is not UTF-8.
std::size_t utf8_length(std::string_view text);
bool is_utf8(std::string_view text);
/// With each accented letter spelled in one way, Unicode's NFC. macOS writes them apart.
std::string composed(const std::string& text);
/// The same, and without the difference between capital and small letters in any alphabet.
std::string caseless(const std::string& text);
/// With the control characters that a terminal would obey spelled out, as in \x1b.
std::string printable(std::string_view text);

/// "; did you mean 'NAME'?" if one of `names` is close to `word`, and else a full stop.
std::string suggestion(std::string_view word, std::span<const std::string_view> names,
                       std::string_view before = "'", std::string_view after = "'");

/// The index of `word` in `names`, in any letter case. Otherwise refuses it as an unknown `what`,
/// with the names.
std::size_t choose(std::string_view word, std::span<const std::string_view> names,
                   std::string_view what);

/// The name of a mode, given the names of all in the order of their values.
template <class Mode>
std::string_view name_of(Mode mode, std::span<const std::string_view> names) {
  return names[static_cast<std::size_t>(mode)];
}

}  // namespace covey
