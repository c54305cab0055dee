#include "model/storage_table.hpp"

#include <algorithm>

#include "graph/properties.hpp"

namespace covey {
namespace {

template <class List>
Shape shape_of(const List& sides) {
  Shape shape;
  for (const auto side : sides) shape.append(static_cast<Index>(side));
  return shape;
}

Parameter::Storage storage_of(const ImportedParameter& given) {
  Parameter::Storage storage{shape_of(given.array.dims), shape_of(given.axes)};
  while (storage.axes.rank() < storage.dims.rank()) storage.axes.append(storage.axes.rank());
  return storage;
}

/// The shortest start of PyTorch's tensor that fills it if it is repeated.
std::vector<float> period_of(const ImportedParameter& given) {
  const auto [dims, axes] = storage_of(given);
  std::vector<float> values;
  for (const Index i : transposed_order(dims, axes)) values.push_back(given.array.values[i]);
  for (std::size_t length = 1; length < values.size(); ++length) {
    if (values.size() % length != 0) continue;
    if (std::equal(values.begin() + length, values.end(), values.begin())) values.resize(length);
  }
  return values;
}

/// Nothing if the stored sides are just the parameter's, in another order.
std::optional<Property> stored_shape(const ImportedParameter& given, Parameter parameter,
                                     bool is_head) {
  const auto& [dims, axes] = parameter.storage.emplace(storage_of(given));
  Shape transposed;
  for (const Index axis : axes) transposed.append(dims[static_cast<int>(axis)]);
  if (transposed == parameter.dims) return std::nullopt;
  Property sides = property("shape", dims);
  if (const auto axis = is_head ? parameter.array_output_axis() : std::nullopt)
    sides.items[*axis] = property("shape", "outputs");
  return sides;
}

}  // namespace

Property storage_table(const ImportedParameter& given, const Parameter& parameter, bool is_head) {
  using Use = ImportedParameter::Use;
  Property table{.key = parameter.name};
  const auto add = [&](const char* key, const auto& value) {
    table.items.push_back(property(key, value));
  };
  if (given.use == Use::constant) {
    add("values", period_of(given));
    return table;
  }
  add("name", given.name);
  if (!std::ranges::is_sorted(given.axes)) add("axes", given.axes);
  if (const auto shape = stored_shape(given, parameter, is_head)) table.items.push_back(*shape);
  if (given.use == Use::frozen) add("frozen", true);
  if (given.use == Use::tied) add("tied", true);
  if (given.l1 != 0) add("l1", given.l1);
  if (given.l2 != 0) add("l2", given.l2);
  return table;
}

}  // namespace covey
