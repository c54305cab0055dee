#include "graph/parameter.hpp"

namespace covey {

Shape Parameter::shape() const {
  if (filter.rank() == 0) return dims;
  Shape sides{dims[0]};
  for (const Index side : filter) sides.append(side);
  return sides;
}

std::vector<std::size_t> Parameter::array_dims() const {
  const Shape& sides = storage ? storage->dims : dims;
  return {sides.begin(), sides.end()};
}

std::optional<int> Parameter::array_output_axis() const {
  if (!storage) return output_axis;
  for (int i = output_axis; i < storage->axes.rank(); ++i) {
    const auto axis = static_cast<int>(storage->axes[i]);
    if (storage->dims[axis] == dims[output_axis]) return axis;
  }
  return std::nullopt;
}

std::vector<Index> transposed_order(const Shape& dims, const Shape& axes) {
  std::vector<Index> order{0};
  for (const Index axis : axes) {
    Index stride = 1;
    for (int later = dims.rank() - 1; later > axis; --later) stride *= dims[later];
    const Index side = dims[static_cast<int>(axis)];
    std::vector<Index> longer;
    longer.reserve(order.size() * side);
    for (const Index start : order) {
      for (Index i = 0; i < side; ++i) longer.push_back(start + i * stride);
    }
    order = std::move(longer);
  }
  return order;
}

}  // namespace covey
