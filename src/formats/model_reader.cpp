#include "formats/model_reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "compile/choose_layouts.hpp"
#include "formats/stored_parameters.hpp"

namespace covey {
namespace {

constexpr std::array<std::string_view, 2> kOutputCount{"outputs", "classes"};

Property whole_number(const Property& like, Index number) {
  return {Property::Kind::integer, like.key, like.place, std::to_string(number)};
}

Property whole_numbers(const Property& like, const Shape& sides) {
  Property list{Property::Kind::array, like.key, like.place};
  for (const Index side : sides) list.items.push_back(whole_number(like, side));
  return list;
}

/// The part of a table that is the attributes of this type of operation.
Property attributes_for(const OperationType& type, Property table) {
  std::erase_if(table.items, [&](const Property& item) {
    return std::ranges::count(type.attributes, item.key) == 0;
  });
  return table;
}

Shape read_shape(const Property& sides) {
  if (sides.kind != Property::Kind::array || sides.items.size() < 2 || sides.items.size() > 4) {
    sides.reject(
        "shape must be [length, channels], [height, width, channels] or [depth, height, width, "
        "channels]");
  }
  Shape shape;
  for (const Property& side : sides.items) shape.append(side.integer(1, kMaxLength));
  return shape;
}

/// An imported model's last function, as a layer after the others.
void add_ending(Graph& graph, Ending ending) {
  if (ending == Ending::none) return;
  const std::string name(name_of(ending, kEndingNames));
  const int last = graph.layers().back().output();
  Property attributes{.place = graph.name()};
  const bool is_activation = ending == Ending::sigmoid;
  if (is_activation) attributes.items = {{Property::Kind::text, "activation", graph.name(), name}};
  const std::string type = is_activation ? "activation" : name;
  graph.begin_layer({"ending", type, is_activation ? name : "none"});
  graph.add(type, attributes, {last});
}

}  // namespace

ModelReader::ModelReader(const std::string& name, const Property& table, const ModelEnds& ends)
    : graph_(name), outputs_(ends.outputs) {
  std::optional<Shape> shape = ends.input;
  table.allow_only({"shape", "outputs", "classes", "mean", "std"});
  if (const Property* sides = table.find("shape")) shape = shape.value_or(read_shape(*sides));
  if (table.find("outputs") != nullptr && table.find("classes") != nullptr) {
    table.reject("'classes' is another name for 'outputs'; give only one");
  }
  for (const std::string_view key : kOutputCount) {
    if (const Property* count = table.find(key))
      outputs_ = outputs_.value_or(count->integer(1, kMaxLength));
  }
  if (!shape) table.reject("the image size is unknown; give --data, or 'shape' under [input]");

  Property attributes = attributes_for(*find_operation("input"), table);
  std::erase_if(attributes.items, [](const Property& item) { return item.key == "shape"; });
  attributes.items.push_back(whole_numbers({.key = "shape", .place = table.place}, *shape));
  if (ends.standardizes_samples)
    attributes.items.push_back({Property::Kind::text, "standardize", table.place, "sample"});
  graph_.begin_layer({"input", "input"});
  graph_.add("input", attributes, {});
}

void ModelReader::read_layer(const ListedLayer& layer) {
  const OperationType& type = layer.type;
  const Property& table = layer.table;
  const OperationType& activation = *find_operation("activation");
  std::vector<std::string_view> keys = type.attributes;
  keys.insert(keys.end(), {"type", "name", "from", "parameters"});
  keys.insert(keys.end(), activation.attributes.begin(), activation.attributes.end());
  table.allow_only(keys);

  const std::vector<int> inputs = inputs_of(layer);
  const Property* function = table.find("activation");
  const Property* trainable = table.find("trainable");
  graph_.begin_layer({layer.name, std::string(type.name),
                      function != nullptr ? lowercase(function->text()) : "none",
                      trainable == nullptr || trainable->boolean()});
  places_.push_back(table.place);

  const Property after = attributes_for(activation, table);
  const bool is_followed = &type != &activation && !after.items.empty();
  if (is_followed) activation.make({layer.name, after, {Shape{}}});  // typos before wrong shapes
  const int output = add_nodes(type, attributes_of(layer), inputs);
  read_parameters(output, table);
  if (is_followed) graph_.add(activation.name, after, {output});
}

int ModelReader::add_nodes(const OperationType& type, const Property& attributes,
                           const std::vector<int>& inputs) {
  if (type.arity != Arity::pair) return graph_.add(type.name, attributes, inputs);
  int so_far = inputs.front();
  for (const int next : std::span(inputs).subspan(1)) {
    so_far = graph_.add(type.name, attributes, {so_far, next});
  }
  return so_far;
}

void ModelReader::read_parameters(int node, const Property& layer) {
  std::vector<Parameter>& parameters = graph_.parameters_of(node);
  if (const Property* table = layer.find("parameters")) {
    if (parameters.empty()) table->reject("this layer has no parameters");
    const std::vector<Parameter> own = graph_.nodes()[node].operation->parameters();
    std::vector<std::string_view> roles(own.size());
    std::ranges::transform(own, roles.begin(),
                           [](const Parameter& p) { return std::string_view(p.name); });
    table->allow_only(roles);
    for (std::size_t i = 0; i < roles.size(); ++i) {
      if (const Property* storage = table->find(roles[i])) read_storage(*storage, parameters[i]);
    }
  }
}

/// With numbers in place of the words that stand for them.
Property ModelReader::attributes_of(const ListedLayer& layer) const {
  Property attributes = attributes_for(layer.type, layer.table);
  for (Property& item : attributes.items) {
    if (item.key == "like" && layer.like) {
      item = whole_numbers(item, graph_.nodes()[output_of(*layer.like)].shape.spatial());
    } else if ((item.key == "units" || item.key == "filters") &&
               item.kind == Property::Kind::text) {
      item = whole_number(item, output_count(item));
    }
  }
  return attributes;
}

Index ModelReader::output_count(const Property& word) const {
  if (std::ranges::count(kOutputCount, lowercase(word.text())) == 0) {
    word.reject(
        fmt::format("{} must be a whole number or \"outputs\", not '{}'", word.key, word.text()));
  }
  if (!outputs_) {
    word.reject(
        fmt::format("layer {} needs the number of outputs; give --data, or 'outputs' under [input]",
                    graph_.layers().back().name));
  }
  return *outputs_;
}

std::vector<int> ModelReader::inputs_of(const ListedLayer& layer) const {
  const bool joins = layer.type.arity != Arity::one;
  if (joins ? layer.from.size() < 2 : layer.from.size() != 1) {
    layer.table.reject(fmt::format("{} needs {} in 'from'", layer.type.name,
                                   joins ? "a list of two or more layers" : "one layer"));
  }
  std::vector<int> inputs = layer.from;
  for (int& input : inputs) input = output_of(input);
  return inputs;
}

void ModelReader::check_all_are_read() const {
  std::vector<bool> read(graph_.nodes().size());
  for (const Node& node : graph_.nodes()) {
    for (const int input : node.inputs) read[input] = true;
  }
  for (std::size_t i = 1; i < places_.size(); ++i) {
    const Layer& layer = graph_.layers()[i];
    if (!read[layer.output()]) refuse("{}: no later layer reads {}", places_[i - 1], layer.name);
  }
}

void ModelReader::check_names_of_weights() const {
  WeightNames names;
  for (const Node& node : graph_.nodes()) {
    for (const Parameter& parameter : node.parameters) {
      if (!parameter.is_stored() || names.admit(parameter.name)) continue;
      node.attributes.reject(
          fmt::format("{:?} is taken, or is no name for weights", parameter.name));
    }
  }
}

void relocate(Property& value, const std::string& place) {
  value.place = place;
  for (Property& item : value.items) relocate(item, place);
}

Graph read_graph(const ModelFile& file, const ModelEnds& ends) {
  Property root = parse_toml(file.text, file.name);
  const Property* imported = root.find("imported");
  if (imported != nullptr) relocate(root, file.name);  // whose lines are not those of the text
  root.allow_only({"input", "layers", "blocks", "imported"});
  const Property* input = root.find("input");
  ModelReader reader(file.name, input != nullptr ? *input : Property{.place = file.name}, ends);

  const Property* layers = root.find("layers");
  if (layers == nullptr || layers->kind != Property::Kind::array || layers->items.empty()) {
    refuse("{} has no layers; begin each with [[layers]]", file.name);
  }
  unroll_layers(root, [&](const ListedLayer& layer) { reader.read_layer(layer); });
  reader.check_all_are_read();
  reader.check_names_of_weights();
  Graph& graph = reader.graph();
  if (imported != nullptr && ends.gives_values)
    add_ending(graph, Conventions::read(*imported).ending);
  choose_layouts(graph);
  return std::move(graph);
}

}  // namespace covey
