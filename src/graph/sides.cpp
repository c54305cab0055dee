#include "graph/sides.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"

namespace covey {

Shape read_sides(const Declaration& d, const Property& given, int most) {
  const std::vector<Property> sides = given.list();
  if (sides.empty() || std::ssize(sides) > most)
    given.reject(fmt::format("{} must have 1 to {} numbers", given.key, most));
  Shape wanted;
  for (const Property& side : sides) wanted.append(side.integer(-1, kMaxValues));
  if (std::ranges::count(wanted, 0) > 0 || std::ranges::count(wanted, -1) > 1) {
    given.reject(
        fmt::format("the sides of {} must be above 0, but for one that may be -1", given.key));
  }

  const auto values = d.inputs.front().size<double>();
  Shape shape;
  for (const Index side : wanted) {
    shape.append(side > 0 ? side : static_cast<Index>(values / -wanted.size<double>()));
  }
  if (shape.size<double>() != values) {
    d.reject(fmt::format("cannot make [{}] of its {} values", fmt::join(wanted, ", "),
                         shape_text(d.inputs.front())));
  }
  return shape;
}

Shape read_axes(const Property* given, int rank) {
  Shape in_order, axes;
  while (in_order.rank() < rank) in_order.append(in_order.rank());
  if (given == nullptr) return in_order;
  if (std::ssize(given->items) == rank) {
    for (const Property& axis : given->items) axes.append(axis.integer(0, rank - 1));
  }
  if (!std::ranges::is_permutation(axes, in_order)) {
    given->reject(fmt::format("axes must name each of the {} axes once", rank));
  }
  return axes;
}

}  // namespace covey
