#include "model/model_builder.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "graph/head_nodes.hpp"
#include "graph/operation.hpp"
#include "graph/properties.hpp"
#include "model/model_reader.hpp"
#include "model/storage_table.hpp"
#include "model/stored_parameters.hpp"

namespace covey {
namespace {

constexpr std::size_t kLongestName = 1024;

/// `name` without control characters and those of `unfit`, and numbered until it is admitted.
template <class Admit>
std::string altered(std::string name, std::string_view unfit, Admit admit) {
  name.resize(std::clamp<std::size_t>(name.size(), 1, kLongestName));
  const auto is_unfit = [&](unsigned char c) {
    return c < ' ' || unfit.find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::ranges::replace_if(name, is_unfit, '_');
  std::string numbered = name;
  for (int count = 2; !admit(numbered); ++count) numbered = fmt::format("{}_{}", name, count);
  return numbered;
}

bool is_in_order(const ImportedParameter& given) {
  std::vector<Index> all(given.array.dims.size());
  std::iota(all.begin(), all.end(), 0);
  return std::ssize(all) <= Shape::kMostAxes &&
         (given.axes.empty() || std::ranges::is_permutation(given.axes, all));
}

}  // namespace

struct ModelBuilder::State {
  std::string path;
  ModelReader reader;
  std::map<int, ImportedLayer> layers;  ///< by their index in the graph, without those refused
  std::map<std::string, ImportedParameter::Use>
      dropped_uses;  ///< which pass to a layer that was tied
  std::set<std::string> layer_names;
  std::vector<Blueprint::Layer> inputs;
  std::set<int> sized;  ///< the layers that are right only for inputs of the present size

  const Graph& graph() { return reader.graph(); }

  /// Those that the layer needs, but for the ones that inputs stand in for.
  std::vector<Parameter> parameters_of(int layer, const ImportedLayer& given) {
    std::vector<Parameter> all = graph().main_node(graph().layers()[layer]).operation->parameters();
    if (!all.empty() && !given.inputs.empty())
      all.erase(all.begin(), all.begin() + std::ssize(given.inputs) - 1);
    return all;
  }

  void check_parameters(const ImportedLayer& layer, const std::vector<Parameter>& wanted) const {
    for (const Parameter& parameter : wanted) {
      const auto found = layer.parameters.find(parameter.name);
      if (found == layer.parameters.end())
        refuse("{}: layer {} has no {}", path, layer.name, parameter.name);
      const ImportedParameter& given = found->second;
      if (is_in_order(given) &&
          static_cast<double>(given.array.values.size()) == parameter.dims.size<double>())
        continue;
      refuse("{}: the {} of layer {} is {}, where {} is needed", path, parameter.name, layer.name,
             given.array.dims, parameter.array_dims());
    }
    if (layer.parameters.size() > wanted.size())
      refuse("{}: layer {} has more weights than it can use", path, layer.name);
  }

  std::string new_name(const std::string& wanted) {
    return altered(wanted, "/,", [&](const auto& name) { return layer_names.insert(name).second; });
  }

  /// Without its parameters.
  Blueprint::Layer listed(const ImportedLayer& layer, bool is_head) const {
    Property table{.place = path};
    for (const auto& [key, value] : layer.attributes) {
      const bool is_free = is_head && (key == "filters" || key == "units");
      std::visit([&](const auto& held) { table.items.push_back(property(key, held, path)); },
                 is_free ? std::string("outputs") : value);
    }
    return {layer.type, layer.name, table, layer.inputs, layer.like};
  }

  Blueprint::Layer listed_whole(int index, bool is_head) {
    const ImportedLayer& given = layers.at(index);
    Blueprint::Layer layer = listed(given, is_head);
    Property stored{.key = "parameters"};
    for (const Parameter& parameter : parameters_of(index, given))
      stored.items.push_back(
          storage_table(given.parameters.at(parameter.name), parameter, is_head));
    relocate(stored, path);
    if (!stored.items.empty()) layer.table.items.push_back(std::move(stored));
    return layer;
  }

  void keep_those_before(const std::vector<Port>& outputs) {
    std::set<int> needed;
    for (const Port& output : outputs) needed.insert(output.node);
    for (int index = layers.rbegin()->first; index >= std::ssize(inputs); --index) {
      if (!needed.contains(index) && layers[index].type != "write") {
        for (const auto& [role, given] : layers[index].parameters) {
          if (given.use != ImportedParameter::Use::tied) dropped_uses[given.name] = given.use;
        }
        layers.erase(index);
        continue;
      }
      const ImportedLayer& layer = layers.at(index);
      needed.insert(layer.inputs.begin(), layer.inputs.end());
      if (layer.like) needed.insert(*layer.like);
    }
  }

  /// Alters the names that no file could hold. Returns the parameters that are stored.
  std::vector<ImportedParameter*> name_weights() {
    using Use = ImportedParameter::Use;
    WeightNames names;
    const auto admit = [&](const std::string& name) { return names.admit(name); };
    std::map<std::string, std::string> renamed;
    std::vector<ImportedParameter*> stored;
    for (auto& [index, layer] : layers) {
      for (auto& [role, given] : layer.parameters) {
        if (given.use == Use::tied && !renamed.contains(given.name))
          given.use = dropped_uses[given.name];
        if (given.use == Use::tied) given.name = renamed[given.name];
        if (given.use == Use::tied || given.use == Use::constant) continue;
        const bool is_fit = given.name.size() <= kLongestName && admit(given.name);
        const std::string name = is_fit ? given.name : altered(given.name, "/", admit);
        renamed.emplace(std::exchange(given.name, name), name);
        stored.push_back(&given);
      }
    }
    return stored;
  }

  /// With the layers `free` sized by the number of outputs.
  Blueprint blueprint(const std::vector<Port>& outputs, const std::set<int>& free,
                      const Conventions& conventions) {
    Blueprint made{.layers = inputs, .imported = conventions};
    const auto is_kept = [&](int layer) {
      return layer < std::ssize(inputs) || layers.contains(layer);
    };
    if (std::ranges::any_of(sized, is_kept)) {
      for (Blueprint::Layer& input : made.layers)
        set_item(input.table, property("fixed", true, path));
    }
    std::vector<int> places(graph().layers().size());
    std::iota(places.begin(), places.end(), 0);
    for (const auto& [index, given] : layers) {
      places[index] = static_cast<int>(made.layers.size());
      Blueprint::Layer& layer = made.layers.emplace_back(listed_whole(index, free.contains(index)));
      for (int& input : layer.from) input = places[input];
      if (layer.like) layer.like = places[*layer.like];
    }
    std::set<std::string> names;
    for (const auto& [name, layer, role] : outputs) {
      made.outputs.push_back(
          {altered(name, "/,", [&](const auto& one) { return names.insert(one).second; }),
           places[layer], graph().nodes()[graph().layers()[layer].output()].shape.channels(),
           role});
    }
    return made;
  }

  /// The layers from an output's last filters on. None unless those give as many values as it has.
  std::set<int> head_of(int output) {
    const std::vector<Node>& nodes = graph().nodes();
    const int last = graph().layers()[output].output();
    const std::vector<int> filters = head_nodes(graph(), last);
    const auto fits = [&](int node) {
      return nodes[node].shape.channels() == nodes[last].shape.channels();
    };
    if (filters.empty() || !std::ranges::all_of(filters, fits)) return {};
    std::set<int> head;
    for (const int node : filters) head.insert(nodes[node].layer);
    for (const auto& [index, layer] : layers) {
      if (std::ranges::any_of(layer.inputs, [&](int input) { return head.contains(input); }))
        head.insert(index);
    }
    return head;
  }

  /// Whether one output can have another size, while the others keep theirs.
  bool can_grow(const Blueprint& model, std::size_t which) const {
    ModelEnds ends;
    for (const Blueprint::Output& output : model.outputs) ends.outputs.push_back({output.size});
    ++*ends.outputs[which].size;
    const std::optional<Graph> wider = try_graph(model, ends);
    for (std::size_t i = 0; wider && i < ends.outputs.size(); ++i) {
      if (wider->output(i).channels() != ends.outputs[i].size) return false;
    }
    return wider.has_value();
  }

  /// With heads whose size is free, where the model then gives just as many outputs as are asked
  /// for.
  Blueprint freest(const std::vector<Port>& outputs, const Conventions& conventions) {
    std::set<int> free;
    for (std::size_t i = 0; i < outputs.size() && outputs[i].role == PortRole::none; ++i) {
      std::set<int> more = head_of(outputs[i].node);
      more.insert(free.begin(), free.end());
      if (more != free && can_grow(blueprint(outputs, more, conventions), i)) free = more;
    }
    return blueprint(outputs, free, conventions);
  }
};

ModelBuilder::ModelBuilder(const std::string& path, Index batch)
    : state_(std::make_unique<State>(path, ModelReader(path))) {
  state_->reader.graph() = state_->graph().for_batch(batch);
}

ModelBuilder::~ModelBuilder() = default;

int ModelBuilder::add_input(const std::string& name, const Shape& shape, PortRole role) {
  State& s = *state_;
  Property table{.place = s.path, .items = {property("shape", shape, s.path)}};
  if (role == PortRole::target) table.items.push_back(property("role", "target", s.path));
  s.reader.read_input(s.inputs.emplace_back("input", s.new_name(name), table), {});
  return static_cast<int>(s.inputs.size()) - 1;
}

int ModelBuilder::add(ImportedLayer layer) {
  State& s = *state_;
  if (std::ssize(s.graph().layers()) > kMaxLayers)
    refuse("{} has more layers than the limit of {}", s.path, kMaxLayers);
  layer.name = s.new_name(layer.name);
  s.reader.read_layer(s.listed(layer, false));
  const int index = static_cast<int>(s.graph().layers().size()) - 1;
  s.check_parameters(layer, s.parameters_of(index, layer));
  s.layers[index] = std::move(layer);
  return index;
}

const ImportedLayer* ModelBuilder::find(int layer) const {
  const auto found = state_->layers.find(layer);
  return found != state_->layers.end() ? &found->second : nullptr;
}

void ModelBuilder::rename(int layer, const std::string& name) {
  std::string& own = state_->layers.at(layer).name;
  state_->layer_names.erase(own);
  own = state_->new_name(name);
}

Shape ModelBuilder::shape(int layer) const {
  const Graph& graph = state_->graph();
  return graph.nodes()[graph.layers()[layer].output()].shape;
}

bool ModelBuilder::is_shared(int layer) const {
  const Graph& graph = state_->graph();
  return graph.nodes()[graph.layers()[layer].output()].is_shared;
}

void ModelBuilder::build_size_in(int layer) { state_->sized.insert(layer); }

ImportedModel ModelBuilder::finish(const std::vector<Port>& outputs,
                                   const Conventions& conventions) {
  State& s = *state_;
  if (std::ranges::max(outputs, {}, &Port::node).node < std::ssize(s.inputs))
    refuse("{} has no layers", s.path);
  s.keep_those_before(outputs);
  const std::vector<ImportedParameter*> stored = s.name_weights();
  const Blueprint blueprint = s.freest(outputs, conventions);
  graph_of(blueprint, absolute_path(s.path), {});  // which refuses what a run could not rebuild
  ImportedModel model{{.name = absolute_path(s.path),
                       .blueprint = std::make_shared<Blueprint>(blueprint),
                       .has_weights = true}};
  for (ImportedParameter* given : stored) model.weights[given->name] = std::move(given->array);
  return model;
}

}  // namespace covey
