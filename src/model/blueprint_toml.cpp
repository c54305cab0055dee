// The blueprint of a model that a user has written.

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/toml.hpp"
#include "graph/declaration.hpp"
#include "graph/properties.hpp"
#include "model/blocks.hpp"

namespace covey {
namespace {

/// The tables within [inputs] or [outputs].
const std::vector<Property>& ports_in(const Property& table) {
  if (table.kind != Property::Kind::table || table.items.empty())
    table.reject(fmt::format("give each of the {0} a table, as in [{0}.NAME]", table.key));
  for (const Property& port : table.items) {
    if (!is_plain_name(port.key))
      port.reject("a name must not be empty, or hold '/', ',' or control characters");
  }
  return table.items;
}

/// Takes the count of outputs out of [input].
std::optional<Index> take_size(Property& table) {
  table.allow_only({"shape", "outputs", "classes", "mean", "std"});
  const Property *outputs = table.find("outputs"), *classes = table.find("classes");
  if (outputs != nullptr && classes != nullptr)
    table.reject("'classes' is another name for 'outputs'; give only one");
  const Property* given = outputs != nullptr ? outputs : classes;
  if (given == nullptr) return std::nullopt;
  const Index size = given->integer(1, kMaxLength);
  table.items.erase(table.items.begin() + (given - table.items.data()));
  return size;
}

std::vector<Blueprint::Layer> inputs_in(const Property& root, const Property& only) {
  const Property* several = root.find("inputs");
  if (several == nullptr) return {{"input", "input", only}};
  if (!only.items.empty()) only.reject("give either [input] or [inputs.NAME]");
  std::vector<Blueprint::Layer> inputs;
  for (const Property& table : ports_in(*several)) inputs.push_back({"input", table.key, table});
  // The first layer reads the first input, unless it says otherwise.
  std::ranges::stable_partition(inputs, std::not_fn(&Blueprint::Layer::is_target));
  return inputs;
}

/// Adds the outputs that the file declares, and returns the names of their layers.
std::vector<Property> declare_outputs(const Property& root, std::optional<Index> usual_size,
                                      Blueprint& blueprint) {
  const Property* several = root.find("outputs");
  if (several == nullptr) return {};
  std::vector<Property> names;
  for (const Property& table : ports_in(*several)) {
    table.allow_only({"from", "size", "role"});
    const Property *from = table.find("from"), *size = table.find("size");
    names.push_back(from != nullptr ? *from : property("from", table.key, table.place));
    blueprint.outputs.push_back(
        {table.key, 0, size != nullptr ? size->integer(1, kMaxLength) : usual_size});
    if (const Property* role = table.find("role"))
      blueprint.outputs.back().role = read_output_role(*role);
  }
  return names;
}

}  // namespace

Blueprint Blueprint::from_toml(std::string_view text, const std::string& source) {
  Property root = parse_toml(text, source);
  const Property* imported = root.find("imported");
  if (imported != nullptr) relocate(root, source);  // whose lines are not those of the text
  root.allow_only({"input", "inputs", "outputs", "layers", "blocks", "imported"});
  Property input = root.find("input") != nullptr ? *root.find("input") : Property{.place = source};
  const std::optional<Index> size = take_size(input);

  const Property* layers = root.find("layers");
  if (layers == nullptr || layers->kind != Property::Kind::array || layers->items.empty())
    refuse("{} has no layers; begin each with [[layers]]", source);
  Blueprint blueprint{inputs_in(root, input)};
  const std::vector<int> ends =
      unroll_layers(root, blueprint.layers, declare_outputs(root, size, blueprint));
  for (std::size_t i = 0; i < ends.size(); ++i) blueprint.outputs[i].layer = ends[i];
  if (ends.empty())
    blueprint.outputs = {{"output", static_cast<int>(blueprint.layers.size()) - 1, size}};
  if (imported != nullptr) blueprint.imported = Conventions::read(*imported);
  return blueprint;
}

}  // namespace covey
