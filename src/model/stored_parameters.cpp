#include "model/stored_parameters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/sides.hpp"

namespace covey {
namespace {

std::vector<Property> sides_in(const Property& list) {
  if (list.kind != Property::Kind::array || std::ssize(list.items) > Shape::kMostAxes) {
    list.reject(fmt::format("{} must be a list of up to {} numbers", list.key, Shape::kMostAxes));
  }
  return list.items;
}

/// The word "outputs" stands for the side that the data chooses.
Shape read_dims(const Property& list, const Parameter& parameter) {
  Shape dims;
  for (const Property& side : sides_in(list)) {
    const bool is_chosen = side.spelling == "outputs";
    dims.append(is_chosen ? parameter.dims[parameter.output_axis] : side.integer(1, kMaxValues));
  }
  if (dims.size<double>() != parameter.dims.size<double>()) {
    list.reject(fmt::format("{} has {} values in its file, but this input gives it {}",
                            parameter.name, dims.size<double>(), parameter.dims.size<double>()));
  }
  return dims;
}

Parameter::Storage read_layout(const Property& table, const Parameter& parameter) {
  const Property* shape = table.find("shape");
  Shape dims = shape != nullptr ? read_dims(*shape, parameter) : parameter.dims;
  const Shape axes = read_axes(table.find("axes"), dims.rank());
  for (int i = 0; shape == nullptr && i < axes.rank(); ++i) {
    dims[static_cast<int>(axes[i])] = parameter.dims[i];
  }
  return {dims, axes};
}

std::vector<float> read_values(const Property& list, const Parameter& parameter) {
  std::vector<float> values;
  for (const Property& value : list.list())
    values.push_back(static_cast<float>(read_number(value)));
  if (values.empty() || parameter.dims.size() % std::ssize(values) != 0) {
    list.reject(fmt::format("{} cannot be filled with {} values", parameter.name, values.size()));
  }
  return values;
}

}  // namespace

void read_storage(const Property& table, Parameter& parameter) {
  table.allow_only({"name", "axes", "shape", "frozen", "tied", "values", "l1", "l2"});
  if (parameter.dims.size<double>() > kMaxValues) table.reject(parameter.name + " is too large");
  if (const Property* name = table.find("name")) parameter.name = name->text();
  if (const Property* frozen = table.find("frozen")) parameter.is_frozen = frozen->boolean();
  if (const Property* l1 = table.find("l1")) parameter.l1 = l1->real();
  if (const Property* l2 = table.find("l2")) parameter.l2 = l2->real();
  if (const Property* values = table.find("values")) {
    parameter.constant = read_values(*values, parameter);
  } else if (table.find("axes") != nullptr || table.find("shape") != nullptr) {
    parameter.storage = read_layout(table, parameter);
  }
}

bool WeightNames::admit(const std::string& name) {
  const std::string path = '/' + name + '/';
  const bool is_plain = path.find("//") == std::string::npos &&
                        path.find("/./") == std::string::npos &&
                        std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  constexpr int kMostDepth = 32;
  if (!is_plain || std::ranges::count(name, '/') > kMostDepth || groups_.contains(name))
    return false;
  std::vector<std::string> groups;
  for (auto end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    if (arrays_.contains(groups.emplace_back(name.substr(0, end)))) return false;
  }
  if (!arrays_.insert(name).second) return false;
  groups_.insert(groups.begin(), groups.end());
  return true;
}

}  // namespace covey
