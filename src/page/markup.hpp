#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace covey {

/// HTML or SVG. Having a type of its own keeps it apart from text, which must be escaped.
struct Markup {
  std::string source;

  bool empty() const { return source.empty(); }
  Markup& operator+=(const Markup& more) {
    source += more.source;
    return *this;
  }
};

/// Source that shows any bytes as text, in an element or in a quoted attribute. Control characters
/// and whatever is not UTF-8 show as U+FFFD.
std::string escaped(std::string_view text);
inline std::string_view escaped(const Markup& safe) { return safe.source; }
template <class Number>
  requires std::is_arithmetic_v<Number>
Number escaped(Number number) {
  return number;
}

/// As fmt::format, but every argument that is text is escaped.
template <class... Args>
Markup markup(fmt::format_string<decltype(escaped(std::declval<const Args&>()))...> pattern,
              const Args&... args) {
  return {fmt::format(pattern, escaped(args)...)};
}

}  // namespace covey
