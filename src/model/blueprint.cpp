#include "model/blueprint.hpp"

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/choose_layouts.hpp"
#include "graph/properties.hpp"
#include "model/model_reader.hpp"
#include "model/plain_mean.hpp"
#include "model/stored_parameters.hpp"

namespace covey {
namespace {

template <class End>
End end_at(const std::vector<End>& ends, std::size_t i) {
  return i < ends.size() ? ends[i] : End{};
}

/// The output that a layer leads to by the fewest layers.
struct Way {
  int length = 0;
  std::size_t output = 0;
  auto operator<=>(const Way&) const = default;
};

std::vector<std::optional<Way>> ways_out(const Blueprint& blueprint) {
  std::vector<std::optional<Way>> ways(blueprint.layers.size());
  const auto offer = [&](int layer, Way way) {
    ways[layer] = std::min(way, ways[layer].value_or(way));
  };
  for (std::size_t i = 0; i < blueprint.outputs.size(); ++i)
    offer(blueprint.outputs[i].layer, {0, i});
  for (std::size_t i = ways.size(); i-- > 0;) {
    for (const int input : ways[i] ? blueprint.layers[i].from : std::vector<int>())
      offer(input, {ways[i]->length + 1, ways[i]->output});
  }
  return ways;
}

void check_all_are_read(const Blueprint& blueprint) {
  std::set<int> read;
  for (const Blueprint::Output& output : blueprint.outputs) read.insert(output.layer);
  for (const Blueprint::Layer& layer : blueprint.layers)
    read.insert(layer.from.begin(), layer.from.end());
  for (int i = 0; const Blueprint::Layer& layer : blueprint.layers) {
    const bool needs_reader =
        layer.type != "write" && (layer.type != "input" || !blueprint.imported);
    if (!read.contains(i++) && needs_reader)
      layer.table.reject("no later layer reads " + layer.name);
  }
}

void check_names_of_weights(const Graph& graph) {
  WeightNames names;
  for (const Node& node : graph.nodes()) {
    if (!node.parameter || !node.parameter->is_stored() || names.admit(node.parameter->name))
      continue;
    node.attributes.reject(
        fmt::format("{:?} is taken, or is no name for weights", node.parameter->name));
  }
}

/// An imported model's last function, as a layer after the others.
int with_ending(Graph& graph, int node, Ending ending) {
  if (ending == Ending::none) return node;
  const std::string name(name_of(ending, kEndingNames));
  Property attributes{.place = graph.name()};
  const bool is_activation = ending == Ending::sigmoid;
  if (is_activation) attributes.items = {property("activation", name, graph.name())};
  const std::string type = is_activation ? "activation" : name;
  graph.begin_layer({"ending", type, is_activation ? name : "none"});
  return graph.add(type, attributes, {node});
}

void check_roles(const Blueprint& blueprint, const Graph& graph) {
  const auto count = [&](PortRole role) {
    return std::ranges::count(blueprint.outputs, role, &Blueprint::Output::role);
  };
  if (count(PortRole::none) == std::ssize(blueprint.outputs) && graph.targets().empty()) return;
  if (graph.inputs().empty()) refuse("{} needs an input that is no target", graph.name());
  if (count(PortRole::none) > 0) {
    refuse(R"({} has roles, so each output needs one: "prediction", "loss" or "metric")",
           graph.name());
  }
  if (count(PortRole::loss) == 0)
    refuse(R"({} has roles, so an output needs role = "loss")", graph.name());
}

/// The mean of a node's values, as a layer after the others.
int averaged(Graph& graph, int node, const std::string& name) {
  if (graph.nodes()[node].shape.size() == 1) return node;
  graph.begin_layer({name, "mean"});
  return graph.add("mean", {.place = graph.name()}, {node});
}

void add_outputs(const Blueprint& blueprint, const ModelEnds& ends, Graph& graph) {
  for (std::size_t i = 0; i < blueprint.outputs.size(); ++i) {
    const auto& [name, layer, size, role] = blueprint.outputs[i];
    int node = graph.layers()[layer].output();
    if (blueprint.imported && (end_at(ends.outputs, i).gives_values || role != PortRole::none))
      node = with_ending(graph, node, blueprint.imported->ending(i));
    graph.add_output({name, is_averaged(role) ? averaged(graph, node, name) : node, role});
  }
}

}  // namespace

PortRole read_output_role(const Property& role) {
  constexpr auto kFirst = static_cast<std::size_t>(PortRole::prediction);
  return PortRole(kFirst + role.choice(std::span(kPortRoleNames).subspan(kFirst)));
}

Graph graph_of(const Blueprint& blueprint, const std::string& name, const ModelEnds& ends) {
  ModelReader reader(name);
  Graph& graph = reader.graph();
  const std::vector<std::optional<Way>> ways = ways_out(blueprint);
  for (std::size_t i = 0; const Blueprint::Layer& layer : blueprint.layers) {
    const std::size_t output = ways[i++].value_or(Way{}).output;
    const std::optional<Index> asked = end_at(ends.outputs, output).size;
    if (layer.is_target()) {
      reader.read_input(layer, end_at(ends.targets, graph.targets().size()));
    } else if (layer.type == "input") {
      reader.read_input(layer, end_at(ends.inputs, graph.inputs().size()));
    } else {
      reader.read_layer(layer, asked ? asked : blueprint.outputs[output].size);
    }
  }
  check_all_are_read(blueprint);
  check_names_of_weights(graph);
  check_roles(blueprint, graph);
  add_outputs(blueprint, ends, graph);
  if (blueprint.has_roles() && graph.mixes_samples() && ends_in_plain_means(graph))
    return graph_of(without_batch_sums(blueprint), name, ends);
  choose_layouts(graph);
  if (graph.mixes_samples()) graph.for_batch(Graph::kUsualBatch + 1);  // which refuses misfits
  return std::move(graph);
}

std::optional<Graph> try_graph(const Blueprint& blueprint, const ModelEnds& ends) {
  try {
    return graph_of(blueprint, "", ends);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace covey
