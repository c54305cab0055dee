#include "data/space.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

std::string Space::spacing_text() const {
  return has_spacing()
             ? fmt::format("{:.5g}", fmt::join(spacing.begin() + (spacing[0] == 0 ? 1 : 0),
                                               spacing.end(), ","))
             : "none";
}

bool are_alike(const Spacing& one, const Spacing& other) {
  return std::ranges::equal(
      one, other, [](double a, double b) { return std::abs(a - b) <= 1e-3 * std::max(a, b); });
}

std::string checked_spacing(const std::string& text) {
  std::string plain = lowercase(text);
  if (plain.empty() || plain == "median" || plain == "none") return plain;
  std::ranges::replace(plain, 'x', ',');
  const std::vector<std::string> numbers = split_list(plain);
  const auto is_length = [](const std::string& number) {
    return std::isnormal(std::max(0.0, parse_number<double>(number).value_or(0)));
  };
  if (numbers.empty() || numbers.size() > 3 || !std::ranges::all_of(numbers, is_length))
    refuse("--spacing is median, none, or millimetres as in 1.5 or 0.8,0.8,2.5; not '{}'", text);
  return fmt::format("{}", fmt::join(numbers, ","));
}

Spacing spacing_in(const std::string& list, int spatial_axes) {
  const std::vector<std::string> numbers = split_list(list);
  if (numbers.size() > 1 && std::ssize(numbers) != spatial_axes)
    refuse("--spacing {} does not suit scans with {} axes", list, spatial_axes);
  Spacing spacing{};
  for (int axis = 0; axis < spatial_axes; ++axis)
    spacing[3 - spatial_axes + axis] = *parse_number<double>(numbers[axis % numbers.size()]);
  return spacing;
}

}  // namespace covey
