#include "data/tables/records.hpp"

#include <algorithm>

#include <array>
#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

std::optional<char> separator_in(std::string_view line) {
  std::string unquoted;
  for (bool is_quoted = false; const char c : line) {
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted) unquoted += c;
  }
  constexpr std::string_view kUsual = "\t;,|";
  const auto* found = std::ranges::find_first_of(kUsual, unquoted);
  return found == kUsual.end() ? std::nullopt : std::optional(*found);
}

/// 1200.5 for "1 200.5", with any of the marks that part thousands beyond doubt.
std::string without_grouping(std::string text) {
  constexpr const char* kDigits = "0123456789";
  constexpr std::array<std::string_view, 6> kMarks{" ",      "\u00A0", "\u202F",
                                                   "\u2009", "'",      "\u2019"};
  const std::size_t start = text.starts_with('-') ? 1 : 0;
  std::size_t at = text.find_first_not_of(kDigits, start);
  if (at == start || at > start + 3 || text[start] == '0') return text;
  for (; at < text.size(); at += 3) {
    const auto* mark = std::ranges::find_if(
        kMarks, [&](std::string_view one) { return text.compare(at, one.size(), one) == 0; });
    if (mark == kMarks.end() ||
        std::min(text.size(), text.find_first_not_of(kDigits, at + mark->size())) !=
            at + mark->size() + 3)
      break;
    text.erase(at, mark->size());
  }
  return text;
}

}  // namespace

Records::Records(std::string path, char otherwise)
    : lines_(std::move(path)), otherwise_(otherwise) {}

std::optional<Cells> Records::next() {
  while (std::optional<std::string> line = lines_.next()) {
    if (trimmed(*line).empty() || line->starts_with("# ")) continue;
    if (!separator_) {
      separator_ = separator_in(*line).value_or(otherwise_);
      if (line->starts_with("sep=") && line->size() == 5) continue;  // a hint for Excel
    }
    Cells cells = split(std::move(*line));
    if (*separator_ == ' ') std::erase(cells, "");
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (!cells.empty()) return cells;
  }
  return std::nullopt;
}

Cells Records::split(std::string line) {
  Cells cells;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    at = std::min(line.size(), line.find_first_not_of(' ', at));
    std::string cell = line[at] == '"' ? take_quoted(line, at) : "";
    const std::size_t end = std::min(line.size(), line.find(*separator_, at));
    cell.append(line, at, end - at);
    cells.emplace_back(trimmed(cell));
    at = end;
  }
  return cells;
}

// The cell may go on in the next lines, which then replace `line`.
std::string Records::take_quoted(std::string& line, std::size_t& at) {
  const std::string opened = place();
  std::string cell;
  for (++at;;) {
    const std::size_t quote = line.find('"', at);
    cell.append(line, at, quote - at);
    if (quote == std::string::npos) {
      std::optional<std::string> more = lines_.next();
      if (!more || cell.size() > Lines::kMostBytes) refuse("{}: a quote is never closed", opened);
      line = std::move(*more);
      cell += '\n';
      at = 0;
      continue;
    }
    at = quote + 1;
    if (line[at] != '"') return cell;
    cell += line[at++];
  }
}

std::optional<double> number_in(std::string_view cell) {
  std::string text(cell.starts_with('+') ? cell.substr(1) : cell);
  if (text.starts_with("\u2212")) text.replace(0, std::string_view("\u2212").size(), "-");
  std::ranges::replace(text, ',', '.');
  const std::optional<double> plain = parse_number<double>(text);
  return plain ? plain : parse_number<double>(without_grouping(text));
}

}  // namespace covey
