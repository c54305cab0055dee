// The builder reads each layer as a model file's, so it accepts just what a run can read back.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/toml.hpp"
#include "formats/head.hpp"
#include "formats/imported_model.hpp"
#include "formats/layer_text.hpp"
#include "formats/model_reader.hpp"
#include "formats/stored_parameters.hpp"

namespace covey {
namespace {

constexpr std::size_t kLongestName = 1024;

Property parsed(const std::string& table, const std::string& path) {
  Property root = parse_toml("table = " + table, path);
  relocate(root, path);
  return root.items.front();
}

std::string shape_entry(const Shape& shape) {
  return entry("shape", std::vector(shape.begin(), shape.end()));
}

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
  std::set<std::string> layer_names{"input"};

  const Graph& graph() { return reader.graph(); }
  std::string name_of(int layer) { return graph().layers()[layer].name; }
  const Node& node_of(int layer) { return graph().nodes()[graph().layers()[layer].nodes.begin]; }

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

  std::vector<std::string> entries_of(const ImportedLayer& layer, bool is_head) {
    std::vector<std::string> from;
    from.reserve(layer.inputs.size());
    for (const int input : layer.inputs) from.push_back(toml_quoted(name_of(input)));
    std::vector entries{entry("type", layer.type), entry("name", layer.name),
                        fmt::format("from = [{}]", fmt::join(from, ", "))};
    for (const auto& [key, value] : layer.attributes) {
      const bool is_free = is_head && (key == "filters" || key == "units");
      entries.push_back(entry(key, is_free ? std::string("outputs") : value));
    }
    if (layer.like) entries.push_back(entry("like", name_of(*layer.like)));
    return entries;
  }

  std::string line_of(int index, bool is_head) {
    const ImportedLayer& layer = layers.at(index);
    std::vector<std::string> entries = entries_of(layer, is_head), stored;
    for (const Parameter& parameter : node_of(index).operation->parameters()) {
      const ImportedParameter& given = layer.parameters.at(parameter.name);
      stored.push_back(parameter.name + " = " + storage_text(given, parameter, is_head));
    }
    if (!stored.empty()) entries.push_back("parameters = " + inline_table(stored));
    return inline_table(entries);
  }

  void keep_those_before(int output) {
    std::set needed{output};
    for (int index = layers.rbegin()->first; index > kInputLayer; --index) {
      if (!needed.contains(index)) {
        layers.erase(index);
        continue;
      }
      const ImportedLayer& layer = layers.at(index);
      needed.insert(layer.inputs.begin(), layer.inputs.end());
      needed.insert(layer.like.value_or(kInputLayer));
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

  /// With `heads`, and all after the first of them, sized by the number of outputs.
  std::string text(const std::vector<int>& heads, const Conventions& conventions) {
    const Node& last = graph().nodes()[graph().layers()[layers.rbegin()->first].output()];
    std::string all = "layers = [\n";
    for (const auto& [index, layer] : layers) {
      const int node = static_cast<int>(graph().layers()[index].nodes.begin);
      const bool is_head =
          !heads.empty() && (node > heads.front() || std::ranges::count(heads, node) > 0);
      all += fmt::format("  {},\n", line_of(index, is_head));
    }
    return fmt::format("{}]\n\n[input]\n{}\n{}\n\n{}", all, shape_entry(graph().input()),
                       entry("outputs", last.shape.channels()), conventions.text());
  }

  /// With a head whose size is free, if the model then gives just as many outputs as are asked for.
  ModelFile file(int output, const Conventions& conventions) {
    const int last = graph().layers()[output].output();
    const Index outputs = graph().nodes()[last].shape.channels();
    const std::vector<int> heads = head_nodes(graph(), last);
    const auto gives_outputs = [&](int node) {
      return graph().nodes()[node].shape.channels() == outputs;
    };
    ModelFile made{
        .name = absolute_path(path), .text = text(heads, conventions), .has_weights = true};
    const std::optional<Graph> wider = try_graph(made, {.outputs = outputs + 1});
    if (!wider || wider->output().channels() != outputs + 1 ||
        !std::ranges::all_of(heads, gives_outputs)) {
      made.text = text({}, conventions);
      read_graph(made, {});
    }
    return made;
  }
};

ModelBuilder::ModelBuilder(const std::string& path, const Shape& input)
    : state_(std::make_unique<State>(
          path, ModelReader(path, parsed(inline_table({shape_entry(input)}), path), {}))) {}

ModelBuilder::~ModelBuilder() = default;

int ModelBuilder::add(ImportedLayer layer) {
  State& s = *state_;
  const OperationType* type = find_operation(layer.type);
  if (type == nullptr) refuse("{}: there is no layer of the type {}", s.path, layer.type);
  if (std::ssize(s.graph().layers()) > kMaxLayers)
    refuse("{} has more layers than the limit of {}", s.path, kMaxLayers);
  layer.name = altered(layer.name, "/,",
                       [&](const auto& name) { return s.layer_names.insert(name).second; });
  const Property table = parsed(inline_table(s.entries_of(layer, false)), s.path);
  s.reader.read_layer({*type, layer.name, table, layer.inputs, layer.like});

  const int index = static_cast<int>(s.graph().layers().size()) - 1;
  s.check_parameters(layer, s.node_of(index).operation->parameters());
  s.layers[index] = std::move(layer);
  return index;
}

const ImportedLayer* ModelBuilder::find(int layer) const {
  const auto found = state_->layers.find(layer);
  return found != state_->layers.end() ? &found->second : nullptr;
}

ImportedLayer ModelBuilder::take_back(int layer) {
  state_->layer_names.erase(state_->layers.at(layer).name);
  return std::move(state_->layers.extract(layer).mapped());
}

Shape ModelBuilder::shape(int layer) const {
  const Graph& graph = state_->graph();
  return graph.nodes()[graph.layers()[layer].output()].shape;
}

ImportedModel ModelBuilder::finish(int output, const Conventions& conventions) {
  State& s = *state_;
  if (output == kInputLayer) refuse("{} has no layers", s.path);
  s.keep_those_before(output);
  const std::vector<ImportedParameter*> stored = s.name_weights();
  ImportedModel model{s.file(output, conventions)};
  for (ImportedParameter* given : stored) model.weights[given->name] = std::move(given->array);
  return model;
}

}  // namespace covey
