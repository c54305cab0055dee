// Makes a graph of a model file. A layer's keys are its operation's attributes, so this file knows
// only what all layers share.
#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "compile/choose_layouts.hpp"
#include "formats/model_file.hpp"

namespace covey {
namespace {

constexpr std::size_t kMaxLayers = 4096;
constexpr std::array<std::string_view, 1> kOutputCount{"classes"};

Property whole_number(const Property& like, Index number) {
  return {Property::Kind::integer, like.key, like.place, std::to_string(number)};
}

/// The part of a table that is the attributes of this type of operation.
Property attributes_for(const OperationType& type, Property table) {
  std::erase_if(table.items, [&](const Property& item) {
    return std::ranges::count(type.attributes, item.key) == 0;
  });
  return table;
}

const OperationType& type_of(const Property& table) {
  const Property* name = table.find("type");
  if (name == nullptr) table.reject("each layer must be a table with a 'type'");
  std::vector<std::string_view> names;
  for (const OperationType& type : operation_types()) {
    if (type.arity != Arity::none) names.push_back(type.name);
  }
  return *find_operation(names[name->choice(names)]);
}

class Reader {
 public:
  Reader(const ModelFile& file, const ModelEnds& ends) : graph_(file.name), outputs_(ends.outputs) {
    const Property root = parse_toml(file.text, file.name);
    root.allow_only({"input", "layers"});
    const Property* input = root.find("input");
    read_input(input != nullptr ? *input : Property{.place = file.name}, ends.input);

    const Property* layers = root.find("layers");
    if (layers == nullptr || layers->kind != Property::Kind::array || layers->items.empty()) {
      refuse("{} has no layers; begin each with [[layers]]", file.name);
    }
    if (layers->items.size() > kMaxLayers) {
      layers->reject(fmt::format("more layers than the limit of {}", kMaxLayers));
    }
    for (const Property& table : layers->items) read_layer(table);
    check_all_are_read(layers->items);
    check_output(layers->items.back());
  }

  Graph take_graph() { return std::move(graph_); }

 private:
  void read_input(const Property& table, std::optional<Shape> shape) {
    table.allow_only({"shape", "classes", "mean", "std"});
    if (const Property* sides = table.find("shape")) {
      if (sides->items.size() != 3) sides->reject("shape must be [height, width, channels]");
      const auto side = [&](int i) { return sides->items[i].integer(1, kMaxLength); };
      shape = shape.value_or(Shape{side(0), side(1), side(2)});
    }
    if (const Property* count = table.find("classes")) {
      outputs_ = outputs_.value_or(count->integer(1, kMaxLength));
    }
    if (!shape) table.reject("the image size is unknown; give --data, or 'shape' under [input]");

    Property sides{Property::Kind::array, "shape", table.place};
    for (const Index side : *shape) sides.items.push_back(whole_number(sides, side));
    Property attributes = attributes_for(*find_operation("input"), table);
    std::erase_if(attributes.items, [](const Property& item) { return item.key == "shape"; });
    attributes.items.push_back(sides);
    graph_.begin_layer({"input", "input"});
    graph_.add("input", attributes, {});
  }

  void read_layer(const Property& table) {
    const OperationType& type = type_of(table);
    const OperationType& activation = *find_operation("activation");
    std::vector<std::string_view> keys = type.attributes;
    keys.insert(keys.end(), {"type", "name", "from"});
    keys.insert(keys.end(), activation.attributes.begin(), activation.attributes.end());
    table.allow_only(keys);

    const std::string name = name_of(table, type);
    const std::vector<int> inputs = inputs_of(table, type);
    const Property* function = table.find("activation");
    const Property* trainable = table.find("trainable");
    graph_.begin_layer({name, std::string(type.name),
                        function != nullptr ? lowercase(function->text()) : "none",
                        trainable == nullptr || trainable->boolean()});

    const Property after = attributes_for(activation, table);
    const bool is_followed = &type != &activation && !after.items.empty();
    if (is_followed) activation.make({name, after, {Shape{}}});  // typos come before wrong shapes
    const int output = add_nodes(type, with_output_count(attributes_for(type, table)), inputs);
    if (is_followed) graph_.add(activation.name, after, {output});
  }

  int add_nodes(const OperationType& type, const Property& attributes,
                const std::vector<int>& inputs) {
    if (type.arity != Arity::pair) return graph_.add(type.name, attributes, inputs);
    int so_far = inputs.front();
    for (const int next : std::span(inputs).subspan(1)) {
      so_far = graph_.add(type.name, attributes, {so_far, next});
    }
    return so_far;
  }

  Property with_output_count(Property attributes) const {
    for (Property& item : attributes.items) {
      if (item.key != "units" || item.kind != Property::Kind::text) continue;
      item.choice(kOutputCount);
      if (!outputs_) {
        attributes.reject(
            fmt::format("layer {} needs the class count; give --data, or 'classes' under [input]",
                        graph_.layers().back().name));
      }
      item = whole_number(item, *outputs_);
    }
    return attributes;
  }

  std::string name_of(const Property& table, const OperationType& type) {
    const Property* given = table.find("name");
    const int count = ++counts_[type.name];
    std::string name = given != nullptr ? given->text() : fmt::format("{}{}", type.name, count);
    const auto unfit = [](unsigned char c) { return c < ' ' || c == '/' || c == ','; };
    if (name.empty() || std::ranges::any_of(name, unfit)) {
      table.reject("a layer's name must not be empty, or hold '/', ',' or control characters");
    }
    if (std::ranges::find(graph_.layers(), name, &Layer::name) != graph_.layers().end()) {
      table.reject(fmt::format("there is a layer called '{}' already", name));
    }
    return name;
  }

  const Layer& earlier_layer(const Property& name) const {
    const auto found = std::ranges::find(graph_.layers(), name.text(), &Layer::name);
    if (found != graph_.layers().end()) return *found;
    std::vector<std::string_view> names;
    for (const Layer& layer : graph_.layers()) names.push_back(layer.name);
    name.reject(fmt::format("no earlier layer is called '{}'; did you mean '{}'?", name.text(),
                            nearest(name.text(), names)));
  }

  std::vector<int> inputs_of(const Property& table, const OperationType& type) const {
    std::vector<int> inputs;
    if (const Property* from = table.find("from")) {
      for (const Property& name : from->list()) inputs.push_back(earlier_layer(name).output());
    } else {
      inputs.push_back(graph_.layers().back().output());
    }
    const bool joins = type.arity != Arity::one;
    if (joins ? inputs.size() < 2 : inputs.size() != 1) {
      table.reject(fmt::format("{} needs {} in 'from'", type.name,
                               joins ? "a list of two or more layers" : "one layer"));
    }
    return inputs;
  }

  void check_all_are_read(const std::vector<Property>& tables) const {
    std::vector<bool> read(graph_.nodes().size());
    for (const Node& node : graph_.nodes()) {
      for (const int input : node.inputs) read[input] = true;
    }
    for (std::size_t i = 1; i < tables.size(); ++i) {
      const Layer& layer = graph_.layers()[i];
      if (read[layer.output()]) continue;
      tables[i - 1].reject(fmt::format("no later layer reads {}", layer.name));
    }
  }

  void check_output(const Property& last) const {
    const Shape& output = graph_.output();
    if (output.pixels() == 1 && output.channels() == outputs_.value_or(output.channels())) return;
    last.reject(fmt::format(
        "the last layer gives {} values, not one for each {}; end with a dense layer with "
        "units = \"classes\"",
        shape_text(output), outputs_ ? fmt::format("of the {} classes", *outputs_) : "class"));
  }

  Graph graph_;
  std::optional<Index> outputs_;
  std::map<std::string_view, int> counts_;  ///< of each type of layer so far
};

}  // namespace

Graph read_graph(const ModelFile& file, const ModelEnds& ends) {
  Graph graph = Reader(file, ends).take_graph();
  choose_layouts(graph);
  return graph;
}

}  // namespace covey
