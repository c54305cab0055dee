#include "formats/layer_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/toml.hpp"

namespace covey {
namespace {

std::string spelled(const std::string& text) { return toml_quoted(text); }

template <class Number>
  requires std::is_arithmetic_v<Number>
std::string spelled(Number number) {
  return fmt::format("{}", number);
}

template <std::ranges::range List>
std::string spelled(const List& list) {
  constexpr std::size_t kInALine = 256;  // TOML's reader limits the dots in one
  std::string text = "[";
  for (std::size_t count = 0; const auto& item : list) {
    if (count > 0) text += count % kInALine == 0 ? ",\n" : ", ";
    text += spelled(item);
    ++count;
  }
  return text + ']';
}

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

/// Empty if the stored sides are just the parameter's, in another order.
std::string shape_entry(const ImportedParameter& given, Parameter parameter, bool is_head) {
  const auto& [dims, axes] = parameter.storage.emplace(storage_of(given));
  Shape transposed;
  for (const Index axis : axes) transposed.append(dims[static_cast<int>(axis)]);
  if (transposed == parameter.dims) return "";
  std::vector<std::string> sides;
  for (const Index side : dims) sides.push_back(spelled(side));
  if (const auto axis = parameter.array_output_axis(); is_head && axis)
    sides[*axis] = "\"outputs\"";
  return fmt::format("shape = [{}]", fmt::join(sides, ", "));
}

}  // namespace

std::string entry(std::string_view key, const ImportedLayer::Value& value) {
  return fmt::format("{} = {}", key,
                     std::visit([](const auto& held) { return spelled(held); }, value));
}

std::string inline_table(const std::vector<std::string>& entries) {
  return fmt::format("{{ {} }}", fmt::join(entries, ", "));
}

std::string storage_text(const ImportedParameter& given, const Parameter& parameter, bool is_head) {
  using Use = ImportedParameter::Use;
  if (given.use == Use::constant) return inline_table({"values = " + spelled(period_of(given))});
  std::vector entries{entry("name", given.name)};
  if (!std::ranges::is_sorted(given.axes)) entries.push_back(entry("axes", given.axes));
  if (const std::string shape = shape_entry(given, parameter, is_head); !shape.empty())
    entries.push_back(shape);
  if (given.use == Use::frozen) entries.push_back(entry("frozen", true));
  if (given.use == Use::tied) entries.push_back(entry("tied", true));
  if (given.l1 != 0) entries.push_back(entry("l1", given.l1));
  if (given.l2 != 0) entries.push_back(entry("l2", given.l2));
  return inline_table(entries);
}

}  // namespace covey
