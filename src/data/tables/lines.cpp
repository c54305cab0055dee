#include "data/tables/lines.hpp"

#include <simdutf.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// As its byte-order mark says.
simdutf::encoding_type encoding_of(std::string_view start) {
  return simdutf::BOM::check_bom(start.data(), start.size());
}

bool is_utf16(std::string_view start) {
  return encoding_of(start) == simdutf::UTF16_LE || encoding_of(start) == simdutf::UTF16_BE;
}

}  // namespace

Lines::Lines(std::string path) : path_(std::move(path)), reader_(Contents::of_file(path_).open()) {
  read_more();
  if (is_utf16(buffer_)) convert_utf16();
  if (encoding_of(buffer_) == simdutf::UTF8) start_ = simdutf::BOM::bom_byte_size(simdutf::UTF8);
}

bool Lines::read_more() {
  buffer_.erase(0, std::exchange(start_, 0));
  const std::size_t size = buffer_.size();
  if (size > kMostBytes) {
    refuse("{} has a line, or text in UTF-16, past the limit of {}", path_, bytes_text(kMostBytes));
  }
  buffer_.resize(size + std::max<std::size_t>(size, 1 << 16));
  buffer_.resize(size + reader_(std::as_writable_bytes(std::span(buffer_).subspan(size))));
  return buffer_.size() > size;
}

void Lines::convert_utf16() {
  constexpr std::size_t kMostBytesOfUnit = 3;
  while (read_more()) continue;
  std::u16string units(buffer_.size() / 2, 0);
  std::memcpy(units.data(), buffer_.data(), 2 * units.size());
  std::string text(kMostBytesOfUnit * units.size(), 0);
  text.resize(encoding_of(buffer_) == simdutf::UTF16_LE
                  ? simdutf::convert_utf16le_to_utf8(units.data(), units.size(), text.data())
                  : simdutf::convert_utf16be_to_utf8(units.data(), units.size(), text.data()));
  if (text.empty() || buffer_.size() % 2 != 0) refuse("{} begins as UTF-16, but is not", path_);
  buffer_ = std::move(text);
}

std::optional<std::string> Lines::next() {
  const auto line_end = [&] {
    const auto ends_it = [](char c) { return c == '\n' || c == '\r'; };
    return std::find_if(&buffer_[start_], &buffer_[buffer_.size()], ends_it) - buffer_.data();
  };
  // One byte more shows whether a line feed follows a carriage return.
  while (line_end() + 1 >= std::ssize(buffer_) && read_more()) continue;
  if (start_ == buffer_.size()) return std::nullopt;
  const std::size_t end = line_end();
  std::string line = buffer_.substr(start_, end - start_);
  start_ = std::min(buffer_.size(), end + (buffer_.compare(end, 2, "\r\n") == 0 ? 2 : 1));
  ++number_;
  if (!is_utf8(line) || line.find('\0') != std::string::npos) {
    refuse("{} is not in UTF-8; save the file with that encoding, in Excel as \"CSV UTF-8\"",
           place());
  }
  return line;
}

std::string Lines::place() const { return fmt::format("{}, line {}", path_, number_); }

bool looks_like_text(std::string_view first_bytes) {
  const auto is_control = [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; };
  return is_utf16(first_bytes) || std::ranges::none_of(first_bytes, is_control);
}

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : {" ", "\t", "\u00A0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace covey
