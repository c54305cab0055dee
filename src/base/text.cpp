#include "base/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>

#include "base/error.hpp"

namespace covey {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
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

std::string_view nearest(std::string_view word, std::span<const std::string_view> names) {
  const std::string lower = lowercase(word);
  // A name inside the word, as "kernel" in "kernel_size", is nearer than the edits suggest.
  return *std::ranges::min_element(names, {}, [&](std::string_view name) {
    const bool related = lower.starts_with(name) || name.starts_with(lower);
    return std::pair(!related, edit_distance(lower, name));
  });
}

std::size_t choose(std::string_view word, std::span<const std::string_view> names,
                   std::string_view what) {
  const auto found = std::ranges::find(names, lowercase(word));
  if (found == names.end()) {
    refuse("unknown {} '{}'; did you mean '{}'? The choices are {}", what, word,
           nearest(word, names), fmt::join(names, ", "));
  }
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace covey
