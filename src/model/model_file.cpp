
#include "model/model_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"

#include "base/text.hpp"
#include "base/toml.hpp"
#include "graph/properties.hpp"

namespace covey {
namespace {

struct Builtin {
  std::string_view name, text;
};

constexpr std::array kBuiltins{
#include "builtin_models.inc"
};

/// All but the defaults, which a run's settings hold by themselves.
std::string definition_in(const ModelFile& file) {
  Blueprint blueprint = blueprint_of(file);
  if (blueprint.imported) blueprint.imported = Conventions{blueprint.imported->endings};
  for (Blueprint::Layer& layer : blueprint.layers) {
    if (layer.type != "input") continue;
    std::erase_if(layer.table.items,
                  [](const Property& item) { return item.key == "mean" || item.key == "std"; });
  }
  return blueprint.json();
}

}  // namespace

std::vector<std::string_view> builtin_models() {
  std::vector<std::string_view> names;
  names.reserve(kBuiltins.size());
  for (const Builtin& builtin : kBuiltins) names.push_back(builtin.name);
  return names;
}

std::optional<ModelFile> builtin_model(const std::string& name) {
  for (const auto& [builtin, text] : kBuiltins) {
    if (builtin == lowercase(name))
      return ModelFile::of_toml(std::string(builtin), std::string(text));
  }
  return std::nullopt;
}

ModelFile ModelFile::of_toml(const std::string& name, const std::string& text) {
  return {name, text, std::make_shared<Blueprint>(Blueprint::from_toml(text, name))};
}

std::string ModelFile::text() const {
  return source.empty() && blueprint ? blueprint->json() : source;
}

const Blueprint& blueprint_of(const ModelFile& file) {
  if (!file.blueprint) refuse("{} holds no graph that Covey can read", file.name);
  return *file.blueprint;
}

PortNames port_names(const ModelFile& file) {
  const Blueprint& blueprint = blueprint_of(file);
  PortNames names;
  for (const Blueprint::Layer& layer : blueprint.layers) {
    if (layer.type == "input")
      (layer.is_target() ? names.labelled : names.inputs).push_back(layer.name);
  }
  for (const Blueprint::Output& output : blueprint.outputs) names.outputs.push_back(output.name);
  if (!blueprint.has_roles()) names.labelled = names.outputs;
  return names;
}

Graph read_graph(const ModelFile& file, const ModelEnds& ends) {
  return graph_of(blueprint_of(file), file.name, ends);
}

std::optional<Graph> try_graph(const ModelFile& file, const ModelEnds& ends) {
  try {
    return read_graph(file, ends);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Conventions> conventions_of(const ModelFile& file) {
  return file.blueprint ? file.blueprint->imported : std::nullopt;
}

bool same_definition(const ModelFile& one, const ModelFile& other) {
  return definition_in(one) == definition_in(other);
}

}  // namespace covey
