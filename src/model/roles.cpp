#include "model/roles.hpp"

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "graph/operation.hpp"
#include "graph/properties.hpp"

namespace covey {
namespace {

/// Adds those that the marked layers are made from.
void mark_sources(const Blueprint& blueprint, std::vector<bool>& is_marked) {
  for (std::size_t i = is_marked.size(); i-- > 0;) {
    if (!is_marked[i]) continue;
    const Blueprint::Layer& layer = blueprint.layers[i];
    for (const int input : layer.from) is_marked[input] = true;
    if (layer.like) is_marked[*layer.like] = true;
  }
}

void erase_key(Property& table, std::string_view key) {
  std::erase_if(table.items, [&](const Property& item) { return item.key == key; });
}

/// A layer takes over the weights that it shared with one that is gone.
void adopt_weights(Blueprint::Layer& layer, std::set<std::string>& owned) {
  const auto stored = std::ranges::find(layer.table.items, "parameters", &Property::key);
  if (stored == layer.table.items.end()) return;
  for (Property& table : stored->items) {
    const Property* name = table.find("name");
    if (name != nullptr && owned.insert(name->text()).second) erase_key(table, "tied");
  }
}

std::vector<Blueprint::Layer> kept_layers(const Blueprint& whole, const std::vector<bool>& is_kept,
                                          std::vector<int>& places) {
  std::vector<Blueprint::Layer> layers;
  std::set<std::string> owned;
  for (std::size_t i = 0; i < whole.layers.size(); ++i) {
    places.push_back(static_cast<int>(layers.size()));
    if (!is_kept[i]) continue;
    Blueprint::Layer& layer = layers.emplace_back(whole.layers[i]);
    for (int& input : layer.from) input = places[input];
    if (layer.like) layer.like = places[*layer.like];
    erase_key(layer.table, "role");
    adopt_weights(layer, owned);
    for (const char* usual : {".weight", ".bias", ".running_mean", ".running_var"})
      owned.insert(layer.name + usual);
  }
  return layers;
}

/// Its list has an entry for each input, of which some have become targets since.
void leave_targets_unscaled(Blueprint& blueprint) {
  if (!blueprint.imported || !blueprint.imported->defaults.contains("pixel-scale")) return;
  std::string& list = blueprint.imported->defaults["pixel-scale"];
  std::vector<std::string> scales, kept;
  for (const auto& entry : std::views::split(list, ','))
    scales.emplace_back(entry.begin(), entry.end());
  for (std::size_t i = 0; const Blueprint::Layer& layer : blueprint.layers) {
    if (layer.type != "input") continue;
    if (!layer.is_target()) kept.push_back(scales[i % scales.size()]);
    ++i;
  }
  list = fmt::to_string(fmt::join(kept, ","));
  if (list.empty()) blueprint.imported->defaults.erase("pixel-scale");
}

}  // namespace

ModelFile with_own_loss(ModelFile model) {
  if (has_roles(model)) return model;
  Blueprint blueprint = blueprint_of(model);
  std::vector<bool> meets_weights;
  for (const Blueprint::Layer& layer : blueprint.layers) {
    const OperationType* type = find_operation(layer.type);
    meets_weights.push_back(meets_weights.empty() || (type != nullptr && type->has_weights()));
  }
  mark_sources(blueprint, meets_weights);
  for (std::size_t i = 0; Blueprint::Layer& layer : blueprint.layers) {
    if (!meets_weights[i++] && layer.type == "input")
      layer.table.items.push_back(property("role", "target", layer.table.place));
  }
  leave_targets_unscaled(blueprint);
  for (Blueprint::Output& output : blueprint.outputs) output.role = PortRole::loss;
  model.blueprint = std::make_shared<Blueprint>(std::move(blueprint));
  return model;
}

ModelFile predicting_part(ModelFile model) {
  const Blueprint& whole = blueprint_of(model);
  Blueprint part;
  Conventions conventions;
  std::vector<bool> is_kept(whole.layers.size());
  for (std::size_t i = 0; i < whole.outputs.size(); ++i) {
    if (whole.outputs[i].role != PortRole::prediction) continue;
    is_kept[part.outputs.emplace_back(whole.outputs[i]).layer] = true;
    if (whole.imported) conventions.endings.push_back(whole.imported->ending(i));
  }
  if (whole.imported) part.imported = conventions;
  mark_sources(whole, is_kept);
  std::vector<int> places;
  part.layers = kept_layers(whole, is_kept, places);
  for (Blueprint::Output& output : part.outputs)
    output = {output.name, places[output.layer], output.size};
  model.source.clear();
  model.blueprint = std::make_shared<Blueprint>(std::move(part));
  return model;
}

}  // namespace covey
