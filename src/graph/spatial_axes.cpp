#include "graph/spatial_axes.hpp"
#include "base/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace covey {
namespace {

std::string names_of(int axes) {
  constexpr std::array<std::string_view, 3> kNames{"depth", "height", "width"};
  return axes == 1 ? "length" : fmt::format("{}", fmt::join(std::span(kNames).last(axes), ", "));
}

}  // namespace

std::vector<Property> per_axis(const Property& value, int axes) {
  std::vector<Property> given = value.list();
  if (given.size() != 1 && std::ssize(given) != axes) {
    value.reject(fmt::format("{} must be a number or [{}]", value.key, names_of(axes)));
  }
  given.resize(axes, Property(given.front()));
  return given;
}

Shape spatial_input(const Declaration& d) {
  const Shape& in = d.inputs.front();
  if (in.rank() > 4)
    d.reject(
        fmt::format("gets {} values, which have more than three spatial axes", shape_text(in)));
  return in.rank() > 1 ? in : in.widened(std::max(d.spatial_axes, 1) + 1);
}

Shape read_lengths(const Property& value, int axes, Index least) {
  Shape all;
  for (const Property& item : per_axis(value, axes)) all.append(item.integer(least, kMaxLength));
  return all;
}

Margins read_margins(const Property& value, int axes) {
  const bool is_only_pair = axes == 1 && value.items.size() == 2;
  Margins margins;
  for (const Property& item : is_only_pair ? std::vector{value} : per_axis(value, axes)) {
    const std::vector<Property> ends = item.list();
    if (ends.empty() || ends.size() > 2) {
      item.reject(fmt::format("{} must be a number or [before, after] on each axis", value.key));
    }
    margins.before.append(ends.front().integer(0, kMaxLength));
    margins.after.append(ends.back().integer(0, kMaxLength));
  }
  return margins;
}

}  // namespace covey
