#include "model/model_reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/operation.hpp"
#include "graph/properties.hpp"
#include "model/stored_parameters.hpp"

namespace covey {
namespace {

/// The part of a table that is the attributes of this type of operation.
Property attributes_for(const OperationType& type, Property table) {
  std::erase_if(table.items, [&](const Property& item) {
    return std::ranges::count(type.attributes, item.key) == 0;
  });
  return table;
}

Shape read_input_shape(const Property& sides) {
  if (sides.kind != Property::Kind::array || sides.items.empty() || sides.items.size() > 4) {
    sides.reject(
        "shape must be [length, channels], [height, width, channels] or [depth, height, width, "
        "channels], or [values] for a table");
  }
  Shape shape;
  for (const Property& side : sides.items) shape.append(side.integer(1, kMaxLength));
  return shape;
}

/// An importer fixes an input where it has worked with its sides as plain numbers.
void require_size(const Blueprint::Layer& input, const Shape& given) {
  const Property* fixed = input.table.find("fixed");
  if (fixed == nullptr || !fixed->boolean()) return;
  if (const Shape own = input.declared_shape().value_or(given); own != given) {
    input.table.reject(
        fmt::format("the model has the size of its input built in, which is {}, but the samples "
                    "are {}. Give it "
                    "samples of its size, or export it for theirs",
                    shape_text(own), shape_text(given)));
  }
}

Index output_count(const Property& word, const std::string& layer, std::optional<Index> outputs) {
  if (const std::string text = lowercase(word.text()); text != "outputs" && text != "classes") {
    word.reject(
        fmt::format("{} must be a whole number or \"outputs\", not '{}'", word.key, word.text()));
  }
  if (!outputs)
    word.reject(fmt::format(
        "layer {} needs the number of outputs; give --data, or 'outputs' under [input]", layer));
  return *outputs;
}

}  // namespace

std::optional<Shape> Blueprint::Layer::declared_shape() const {
  const Property* sides = table.find("shape");
  return sides != nullptr ? std::optional(read_input_shape(*sides)) : std::nullopt;
}

void ModelReader::read_input(const Blueprint::Layer& layer, const InputEnd& end) {
  Property attributes = layer.table;
  const std::string& place = layer.table.place;
  attributes.allow_only({"shape", "mean", "std", "fixed", "role"});
  if (const Property* role = attributes.find("role")) {
    role->choice(std::span(kPortRoleNames).subspan(static_cast<std::size_t>(PortRole::target), 1));
    attributes.allow_only({"shape", "fixed", "role"});
  }
  std::optional<Shape> shape = layer.declared_shape();
  if (end.shape) shape = end.shape;
  if (!shape) {
    attributes.reject(fmt::format("the image size is unknown; give --data, or 'shape' under [{}{}]",
                                  layer.name == "input" ? "" : "inputs.", layer.name));
  }
  require_size(layer, *shape);
  std::erase_if(attributes.items, [](const Property& item) { return item.key == "fixed"; });
  set_item(attributes, property("shape", *shape, place));
  const auto& [mean, deviation] = end.normalization;
  if (!mean.empty()) set_item(attributes, property("mean", mean, place));
  if (!deviation.empty()) set_item(attributes, property("std", deviation, place));
  if (end.standardizes_samples) set_item(attributes, property("standardize", "sample", place));
  graph_.begin_layer({layer.name, "input"});
  graph_.add("input", attributes, {});
}

void ModelReader::read_layer(const Blueprint::Layer& layer, std::optional<Index> outputs) {
  const OperationType* known = find_operation(layer.type);
  if (known == nullptr) layer.table.reject("there is no layer of the type " + layer.type);
  const OperationType& type = *known;
  const Property& table = layer.table;
  const OperationType& activation = *find_operation("activation");
  std::vector<std::string_view> keys = type.attributes;
  keys.insert(keys.end(), {"type", "name", "from", "parameters"});
  keys.insert(keys.end(), activation.attributes.begin(), activation.attributes.end());
  table.allow_only(keys);

  const std::vector<int> inputs = inputs_of(type, layer);
  const Property* function = table.find("activation");
  const Property* trainable = table.find("trainable");
  graph_.begin_layer({layer.name, std::string(type.name),
                      function != nullptr ? lowercase(function->text()) : "none",
                      trainable == nullptr || trainable->boolean()});

  const Property after = attributes_for(activation, table);
  const bool is_followed = &type != &activation && !after.items.empty();
  if (is_followed) activation.make({layer.name, after, {Shape{}}});  // typos before wrong shapes
  const int output =
      add_nodes(type, attributes_of(type, layer, outputs), inputs, table.find("parameters"));
  if (is_followed) graph_.add(activation.name, after, {output});
}

int ModelReader::add_nodes(const OperationType& type, const Property& attributes,
                           const std::vector<int>& inputs, const Property* stored) {
  if (stored != nullptr) return add_with_storage(type, attributes, inputs, *stored);
  if (type.arity != Arity::pair) return graph_.add(type.name, attributes, inputs);
  int so_far = inputs.front();
  for (const int next : std::span(inputs).subspan(1)) {
    so_far = graph_.add(type.name, attributes, {so_far, next});
  }
  return so_far;
}

int ModelReader::add_with_storage(const OperationType& type, const Property& attributes,
                                  const std::vector<int>& inputs, const Property& stored) {
  std::vector<std::string> roles;
  const int node =
      graph_.add(type.name, attributes, inputs, [&](std::string_view role, Parameter& parameter) {
        const Property* table = stored.find(roles.emplace_back(role));
        if (table == nullptr) return false;
        read_storage(*table, parameter);
        return table->find("tied") != nullptr && table->find("tied")->boolean();
      });
  if (roles.empty()) stored.reject("this layer has no parameters");
  stored.allow_only({roles.begin(), roles.end()});
  return node;
}

/// With numbers in place of the words that stand for them.
Property ModelReader::attributes_of(const OperationType& type, const Blueprint::Layer& layer,
                                    std::optional<Index> outputs) const {
  Property attributes = attributes_for(type, layer.table);
  for (Property& item : attributes.items) {
    if ((item.key == "units" || item.key == "filters") && item.kind == Property::Kind::text)
      item = property(item.key, output_count(item, layer.name, outputs), item.place);
  }
  if (layer.like)
    set_item(attributes, property("like", graph_.nodes()[output_of(*layer.like)].shape.spatial(),
                                  attributes.place));
  return attributes;
}

std::vector<int> ModelReader::inputs_of(const OperationType& type,
                                        const Blueprint::Layer& layer) const {
  const bool joins = type.arity == Arity::pair || type.arity == Arity::several;
  const bool takes_one = type.arity == Arity::one && (layer.from.empty() || !type.has_weights());
  if (joins ? layer.from.size() < 2 : takes_one && layer.from.size() != 1) {
    layer.table.reject(fmt::format("{} needs {} in 'from'", type.name,
                                   joins ? "a list of two or more layers" : "one layer"));
  }
  std::vector<int> inputs = layer.from;
  for (int& input : inputs) input = output_of(input);
  return inputs;
}

}  // namespace covey
