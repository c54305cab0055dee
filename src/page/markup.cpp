#include "page/markup.hpp"

#include <algorithm>

#include "base/json.hpp"

namespace covey {
namespace {

/// The JSON library writes only sound UTF-8.
std::string as_utf8(std::string_view bytes) {
  std::string text(bytes);
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return text;
  return *Json::parse(Json(text).text()).string();
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string source;
  for (const char c : as_utf8(text)) {
    const auto code = static_cast<unsigned char>(c);
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      source += fmt::format("&#{};", code);
    } else if ((code < ' ' && c != '\n' && c != '\t') || code == 0x7f) {
      source += "\uFFFD";
    } else {
      source += c;
    }
  }
  return source;
}

}  // namespace covey
