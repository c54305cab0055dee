// Makes a graph of a model file. A layer's keys are its operation's attributes, so this file knows
// only what all layers share.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "compile/choose_layouts.hpp"
#include "formats/blocks.hpp"
#include "formats/model_file.hpp"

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

class Reader {
 public:
  Reader(const ModelFile& file, const ModelEnds& ends) : graph_(file.name), outputs_(ends.outputs) {
    const Property root = parse_toml(file.text, file.name);
    root.allow_only({"input", "layers", "blocks"});
    const Property* input = root.find("input");
    read_input(input != nullptr ? *input : Property{.place = file.name}, ends);

    const Property* layers = root.find("layers");
    if (layers == nullptr || layers->kind != Property::Kind::array || layers->items.empty()) {
      refuse("{} has no layers; begin each with [[layers]]", file.name);
    }
    unroll_layers(root, [this](const ListedLayer& layer) { read_layer(layer); });
    check_all_are_read();
  }

  Graph take_graph() { return std::move(graph_); }

 private:
  void read_input(const Property& table, const ModelEnds& ends) {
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

  void read_layer(const ListedLayer& layer) {
    const OperationType& type = layer.type;
    const Property& table = layer.table;
    const OperationType& activation = *find_operation("activation");
    std::vector<std::string_view> keys = type.attributes;
    keys.insert(keys.end(), {"type", "name", "from"});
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

  /// With numbers in place of the words that stand for them.
  Property attributes_of(const ListedLayer& layer) const {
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

  Index output_count(const Property& word) const {
    if (std::ranges::count(kOutputCount, lowercase(word.text())) == 0) {
      word.reject(
          fmt::format("{} must be a whole number or \"outputs\", not '{}'", word.key, word.text()));
    }
    if (!outputs_) {
      word.reject(fmt::format(
          "layer {} needs the number of outputs; give --data, or 'outputs' under [input]",
          graph_.layers().back().name));
    }
    return *outputs_;
  }

  int output_of(int layer) const { return graph_.layers()[layer].output(); }

  std::vector<int> inputs_of(const ListedLayer& layer) const {
    const bool joins = layer.type.arity != Arity::one;
    if (joins ? layer.from.size() < 2 : layer.from.size() != 1) {
      layer.table.reject(fmt::format("{} needs {} in 'from'", layer.type.name,
                                     joins ? "a list of two or more layers" : "one layer"));
    }
    std::vector<int> inputs = layer.from;
    for (int& input : inputs) input = output_of(input);
    return inputs;
  }

  void check_all_are_read() const {
    std::vector<bool> read(graph_.nodes().size());
    for (const Node& node : graph_.nodes()) {
      for (const int input : node.inputs) read[input] = true;
    }
    for (std::size_t i = 1; i < places_.size(); ++i) {
      const Layer& layer = graph_.layers()[i];
      if (!read[layer.output()]) refuse("{}: no later layer reads {}", places_[i - 1], layer.name);
    }
  }

  Graph graph_;
  std::optional<Index> outputs_;
  std::vector<std::string> places_;  ///< of the layers after the input
};

}  // namespace

Graph read_graph(const ModelFile& file, const ModelEnds& ends) {
  Graph graph = Reader(file, ends).take_graph();
  choose_layouts(graph);
  return graph;
}

}  // namespace covey
