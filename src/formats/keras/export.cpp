// The file's own configuration goes back out, changed only where the run has changed the model.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.hpp"
#include "formats/keras/archive.hpp"
#include "formats/keras/inputs.hpp"
#include "formats/keras/keras.hpp"
#include "formats/keras/original.hpp"

namespace covey::keras {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFirstOfKeras3 = "3.0.0";

/// The entries of the layers within a model's entry.
Json& entries_in(Json& entry) { return entry.at("config").at("layers"); }

/// Calls `visit` with each layer and its entry, the outermost first.
template <class Visit>
void for_each_entry(const SavedLayer& layer, Json& entry, const Visit& visit) {
  visit(layer, entry);
  for (std::size_t i = 0; i < layer.layers.size(); ++i) {
    for_each_entry(layer.layers[i], entries_in(entry).at(i), visit);
  }
}

void drop_slashes(Json& name) { std::ranges::replace(name.get_ref<std::string&>(), '/', '_'); }

/// Keras 2 counts the making of a nested model as its first call. Keras 3 does so only among the
/// outputs, and there only for a functional one.
void upgrade_calls(const SavedLayer& model, Json& entry) {
  const auto upgrade = [&](Json& tensor, bool is_output) {
    const auto source =
        std::ranges::find(model.layers, tensor.at(0).get<std::string>(), &SavedLayer::name);
    drop_slashes(tensor.at(0));
    if (source == model.layers.end() || !source->is_model() ||
        (is_output && !source->is_sequential()))
      return;
    tensor.at(1) = std::max<Index>(tensor.at(1).get<int>(), 1) - 1;
  };
  for (Json& layer : entries_in(entry)) {
    for (Json& call : layer["inbound_nodes"]) {
      for (Json& tensor : call) upgrade(tensor, false);
    }
  }
  for (Json& tensor : entry["config"]["input_layers"]) upgrade(tensor, false);
  for (Json& tensor : entry["config"]["output_layers"]) upgrade(tensor, true);
}

/// Keras 3 reads the layers of Keras 2, but for slashes in names and settings without an effect.
void upgrade(const SavedLayer& layer, Json& entry) {
  if (layer.type == "TFOpLambda")
    refuse("Keras 3 cannot read {:?}, a TFOpLambda of Keras 2", layer.path);
  if (entry["config"].is_array())
    entry["config"] = {{"name", "sequential"}, {"layers", entry["config"]}};
  for (Json* named : {&entry, &entry["config"]}) {
    if (named->contains("name")) drop_slashes(named->at("name"));
  }
  if (layer.is_model() && !layer.is_sequential()) upgrade_calls(layer, entry);
  const std::string family = layer.family();
  const bool is_depthwise = family == "DepthwiseConv" || family == "SeparableConv";
  if (is_depthwise || family == "ConvTranspose") entry["config"].erase("groups");
  for (const char* key : {"kernel_initializer", "kernel_regularizer", "kernel_constraint"}) {
    if (is_depthwise) entry["config"].erase(key);
  }
}

/// An .h5 names no modules. Keras 3 finds layers without them, but not models and operations,
/// and it would take the "dot" of an Attention for a function.
void name_module(const SavedLayer& layer, Json& entry) {
  if (layer.is_sequential()) {
    entry["module"] = "keras";
  } else if (layer.type == "Attention") {
    entry["module"] = "keras.layers";
  } else if (layer.is_model()) {
    entry.update({{"module", "keras.src.models.functional"},
                  {"class_name", "Functional"},
                  {"registered_name", "Functional"}});
  }
  for (const auto& [module, rules] : operation_rules()) {
    if (layer.is_operation() && std::ranges::count(rules, layer.type, &Rule::family) > 0)
      entry.update({{"module", "keras.src.ops." + module}, {"registered_name", layer.type}});
  }
}

/// A head may have been replaced by one of another size. Layers learn their shapes when they are
/// called, so those that were noted can go.
void fit_to_weights(const SavedLayer& layer, Json& entry, const NamedArrays& weights) {
  if (!layer.is_model()) entry.erase("build_config");
  const char* key = layer.type == "Dense" ? "units" : "filters";
  for (const Variable& variable : layer.variables) {
    const std::vector<std::size_t>& dims = weights.at(variable.name).dims;
    if ((variable.role != "kernel" && variable.role != "pointwise_kernel") ||
        !layer.config.has(key))
      continue;
    entry["config"][key] = dims.at(dims.size() - (layer.family() == "ConvTranspose" ? 2 : 1));
  }
}

/// Gives the inputs the sides of the run's samples. Returns whether any had others.
bool resize(std::vector<ModelInput>& inputs, const std::vector<Shape>& samples) {
  bool has_changed = false;
  for (std::size_t i = 0; i < std::min(inputs.size(), samples.size()); ++i) {
    const Shape sides = inputs[i].is_turned ? samples[i].channels_first() : samples[i];
    const auto fits = [](Index side, Index is) { return side == 0 || side == is; };
    if (sides.rank() != inputs[i].declared.rank() ||
        std::ranges::equal(inputs[i].declared, sides, fits))
      continue;
    inputs[i].declared = sides;
    has_changed = true;
  }
  return has_changed;
}

/// For a run on samples of another size. The inputs of nested models are left open.
void fit_to_inputs(const SavedLayer& layer, Json& entry, const std::vector<ModelInput>& inputs) {
  entry.erase("build_config");
  Json& config = entry["config"];
  const bool is_nested = layer.is_model() ? !layer.path.empty() : layer.path != layer.name;
  const auto named =
      std::ranges::find(inputs, layer.name, [](const auto& in) { return in.end.layer; });
  const ModelInput& input = named != inputs.end() ? *named : inputs.front();
  const int first = input.is_turned ? 1 : 0;
  for (const char* key : {"batch_shape", "batch_input_shape", "build_input_shape"}) {
    if (!config.contains(key) || !config[key].is_array()) continue;
    for (int axis = first;
         axis - first + 2 < std::ssize(config[key]) && axis < input.declared.rank(); ++axis) {
      const Index side = is_nested ? 0 : input.declared[axis];
      config[key][axis + 1] = side == 0 ? Json() : Json(side);
    }
  }
}

/// Keras builds a Sequential that it loads only if it is told the shape again.
void note_input_shape(const SavedLayer& layer, Json& entry) {
  if (!layer.is_sequential() || layer.layers.empty()) return;
  const Json first = entries_in(entry).at(0).at("config");
  if (first.contains("batch_shape")) entry["build_config"]["input_shape"] = first["batch_shape"];
}

NamedArrays variables_for(const SavedLayer& model, const Config& others, NamedArrays weights) {
  for (const Config& other : others.items()) {
    const std::vector<Index> dims = other["dims"].integers();
    const std::vector<double> values = other["values"].numbers();
    if (std::reduce(dims.begin(), dims.end(), 1.0, std::multiplies()) !=
        static_cast<double>(values.size()))
      refuse("the run's copy of {:?} is damaged", other["name"].text());
    weights[other["name"].text()] = {{dims.begin(), dims.end()}, {values.begin(), values.end()}};
  }
  for (const Variable& variable : model.all_variables()) {
    if (!weights.contains(variable.name)) refuse("the run has no weights {:?}", variable.name);
  }
  return weights;
}

NamedArrays by_path(const SavedLayer& model, NamedArrays by_name) {
  NamedArrays arrays;
  for (const Variable& variable : model.all_variables())
    arrays[variable.path] = std::move(by_name[variable.name]);
  return arrays;
}

Json configuration(const SavedModel& saved, const SavedLayer& model, const NamedArrays& variables,
                   const std::vector<Shape>& samples) {
  const bool is_from_h5 = !saved.model.has("module");
  std::vector<ModelInput> inputs = inputs_of(model);
  const bool is_resized = resize(inputs, samples);
  Json all = saved.model.json();
  for_each_entry(model, all, [&](const SavedLayer& layer, Json& entry) {
    if (is_from_h5 && !saved.is_of_keras_3()) upgrade(layer, entry);
    if (is_from_h5) name_module(layer, entry);
    fit_to_weights(layer, entry, variables);
    if (is_resized) fit_to_inputs(layer, entry, inputs);
  });
  if (!is_from_h5) for_each_entry(model, all, note_input_shape);
  return all;
}

}  // namespace

std::string original_of(const SavedModel& saved, const NamedArrays& other_variables) {
  Json others = Json::array();
  for (const auto& [name, array] : other_variables) {
    others.push_back({{"name", name}, {"dims", array.dims}, {"values", array.values}});
  }
  const Json original{
      {"keras_version", saved.version}, {"model", saved.model.json()}, {"variables", others}};
  return original.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string encode(const ModelFile& file, const std::vector<Shape>& inputs,
                   const NamedArrays& weights) {
  if (!file.original.starts_with("{\"keras_version\""))
    refuse("only known layers that came from Keras can go back as .keras; export this as .onnx");
  const Config original = Config::parse(file.original);
  const SavedModel saved{original["keras_version"].text(), original["model"]};
  const SavedLayer model = SavedLayer::read(saved.model);
  NamedArrays variables = variables_for(model, original["variables"], weights);

  const Json metadata{{"keras_version", saved.model.has("module") || saved.is_of_keras_3()
                                            ? saved.version
                                            : kFirstOfKeras3}};
  try {
    const std::string config = configuration(saved, model, variables, inputs).dump();
    return encode_archive(metadata.dump(), config, by_path(model, std::move(variables)));
  } catch (const Json::exception& error) {
    refuse("the model's configuration is not as Keras writes it: {}", error.what());
  }
}

}  // namespace covey::keras
