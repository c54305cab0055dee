#include "graph/sides.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace covey {

Shape read_sides(const Declaration& d, const Property& given, int most) {
  const std::vector<Property> sides = given.list();
  if (std::ssize(sides) > most)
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

double read_number(const Property& given) {
  const bool is_infinite = given.kind == Property::Kind::real && given.spelling.ends_with("inf");
  return is_infinite ? (given.spelling.starts_with('-') ? -INFINITY : INFINITY) : given.real();
}

Shape read_shape(const Property& given) {
  if (std::ssize(given.list()) > Shape::kMostAxes)
    given.reject(fmt::format("{} may have {} numbers", given.key, Shape::kMostAxes));
  Shape shape;
  for (const Property& side : given.list()) shape.append(side.integer(1, kMaxValues));
  return shape;
}

int read_axis(const Declaration& d, const Property* given, int rank, int usual) {
  if (rank == 0) d.reject("gets single numbers, which have no axis");
  return static_cast<int>((given != nullptr ? given->integer(-rank, rank - 1) : usual) + rank) %
         rank;
}

op::Along along(const Shape& shape, int axis) {
  op::Along all{.length = shape[axis]};
  for (int other = 0; other < shape.rank(); ++other) {
    if (other != axis) (other < axis ? all.outer : all.inner) *= shape[other];
  }
  return all;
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
