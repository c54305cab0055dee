#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/layer_types.hpp"
#include "model/model.hpp"
#include "model/normalization.hpp"

namespace covey {
namespace {

void check_size(const Toml& table, const std::string& name, const ImageShape& shape) {
  const double size = static_cast<double>(shape.height) * static_cast<double>(shape.width) *
                      static_cast<double>(shape.channels);
  if (size > kMaxValues) {
    table.reject(fmt::format("{} has {:.3g} values a sample, over the limit of {}", name, size,
                             with_commas(kMaxValues)));
  }
}

/// Reads a model file's layers in order, each with the shapes of those before it.
class Reader {
 public:
  Reader(const ModelFile& file, const Task& task) : model_{.file = file}, classes_(task.classes) {
    const Toml root = Toml::parse(file.text, file.name);
    root.allow_only({"input", "layers"});
    const Toml* input = root.find("input");
    read_input(input != nullptr ? *input : Toml{.place = file.name}, task.shape);

    const Toml* layers = root.find("layers");
    if (layers == nullptr || layers->kind != Toml::Kind::array || layers->items.empty()) {
      refuse("{} has no layers; begin each with [[layers]]", file.name);
    }
    if (layers->items.size() > kMaxLayers) {
      layers->reject(fmt::format("more layers than the limit of {}", kMaxLayers));
    }
    for (const Toml& table : layers->items) read_layer(table);
    check_graph(layers->items);
  }

  const Model& model() const { return model_; }

 private:
  void read_input(const Toml& table, std::optional<ImageShape> shape) {
    table.allow_only({"shape", "classes", "mean", "std"});
    if (const Toml* sides = table.find("shape")) {
      if (sides->items.size() != 3) sides->reject("shape must be [height, width, channels]");
      const auto side = [&](int i) { return sides->items[i].integer(1, kMaxLength); };
      shape = shape.value_or(ImageShape{side(0), side(1), side(2)});
    }
    if (const Toml* count = table.find("classes")) {
      classes_ = classes_.value_or(count->integer(1, kMaxLength));
    }
    if (!shape) table.reject("the image size is unknown; give --data, or 'shape' under [input]");
    check_size(table, "the input", *shape);

    model_.layers.push_back({.name = "input", .type = "input", .shape = *shape});
    model_.normalization = read_normalization(table, shape->channels);
  }

  static const LayerType& type_of(const Toml& table) {
    const Toml* name = table.find("type");
    if (name == nullptr) table.reject("each layer must be a table with a 'type'");
    std::vector<std::string_view> names;
    for (const LayerType& type : layer_types()) names.push_back(type.name);
    const LayerType& type = layer_types()[name->choice(names)];

    std::vector<std::string_view> keys = type.keys;
    keys.insert(keys.end(), {"type", "name", "from", "activation"});
    table.allow_only(keys);
    return type;
  }

  std::string name_of(const Toml& table, const LayerType& type) {
    const Toml* given = table.find("name");
    const int count = ++counts_[type.name];
    std::string name = given != nullptr ? given->text() : fmt::format("{}{}", type.name, count);
    const auto unfit = [](unsigned char c) { return c < ' ' || c == '/' || c == ','; };
    if (name.empty() || std::ranges::any_of(name, unfit)) {
      table.reject("a layer's name must not be empty, or hold '/', ',' or control characters");
    }
    if (std::ranges::find(model_.layers, name, &Layer::name) != model_.layers.end()) {
      table.reject(fmt::format("there is a layer called '{}' already", name));
    }
    return name;
  }

  int earlier_layer(const Toml& name) const {
    std::vector<std::string_view> names;
    names.reserve(model_.layers.size());
    for (const Layer& layer : model_.layers) names.push_back(layer.name);
    const auto found = std::ranges::find(names, name.text());
    if (found == names.end()) {
      name.reject(fmt::format("no earlier layer is called '{}'; did you mean '{}'?", name.text(),
                              nearest(name.text(), names)));
    }
    return static_cast<int>(found - names.begin());
  }

  std::vector<int> inputs_of(const Toml& table, const LayerType& type) const {
    std::vector<int> inputs;
    if (const Toml* from = table.find("from")) {
      for (const Toml& name : from->list()) inputs.push_back(earlier_layer(name));
    } else {
      inputs.push_back(static_cast<int>(model_.layers.size()) - 1);
    }
    if (type.joins ? inputs.size() < 2 : inputs.size() != 1) {
      table.reject(fmt::format("{} needs {} in 'from'", type.name,
                               type.joins ? "a list of two or more layers" : "one layer"));
    }
    return inputs;
  }

  void read_layer(const Toml& table) {
    const LayerType& type = type_of(table);
    Layer layer{.name = name_of(table, type),
                .type = std::string(type.name),
                .inputs = inputs_of(table, type)};
    if (const Toml* name = table.find("activation")) {
      layer.activation =
          Activation(name->choice({kActivationNames.begin(), kActivationNames.end()}));
    }
    if (const Toml* name = table.find("init")) {
      layer.initializer =
          name->choice({"he", "glorot"}) == 0 ? Initializer::he : Initializer::glorot;
    }
    if (const Toml* trainable = table.find("trainable")) layer.trainable = trainable->boolean();

    Definition definition{table, layer.name, {}, classes_};
    for (const int input : layer.inputs) definition.inputs.push_back(model_.layers[input].shape);
    const auto [kind, shape] = type.define(definition);
    check_size(table, "layer " + layer.name, shape);
    layer.kind = kind;
    layer.shape = shape;
    model_.layers.push_back(std::move(layer));
  }

  void check_graph(const std::vector<Toml>& tables) const {
    std::vector<bool> read(model_.layers.size());
    for (const Layer& layer : model_.layers) {
      for (const int input : layer.inputs) read[input] = true;
    }
    for (std::size_t i = 1; i < tables.size(); ++i) {
      if (read[i]) continue;
      tables[i - 1].reject(fmt::format("no later layer reads {}", model_.layers[i].name));
    }
    const ImageShape& logits = model_.layers.back().shape;
    if (logits.pixels() > 1 || logits.channels != classes_.value_or(logits.channels)) {
      tables.back().reject(fmt::format(
          "the last layer gives {} values, not one for each {}; end with a dense layer with "
          "units = \"classes\"",
          shape_text(logits), classes_ ? fmt::format("of the {} classes", *classes_) : "class"));
    }
  }

  Model model_;
  std::optional<Index> classes_;
  std::map<std::string_view, int> counts_;
};

/// Adds the dense layers that see layer `index`, and tells whether only they mind its order.
bool only_dense_readers(Model& model, int index, std::vector<layer::Dense*>& readers) {
  for (int i = index + 1; i < std::ssize(model.layers); ++i) {
    Layer& next = model.layers[i];
    if (std::ranges::count(next.inputs, index) == 0) continue;
    if (auto* dense = std::get_if<layer::Dense>(&next.kind)) {
      readers.push_back(dense);
      continue;
    }
    const bool indifferent =
        next.as<layer::Dropout>() != nullptr || next.as<layer::Identity>() != nullptr;
    if (!indifferent || !only_dense_readers(model, i, readers)) return false;
  }
  return index + 1 < std::ssize(model.layers);
}

void flatten_by_views(Model& model) {
  for (int i = 0; i < std::ssize(model.layers); ++i) {
    auto* flatten = std::get_if<layer::Flatten>(&model.layers[i].kind);
    if (flatten == nullptr) continue;
    const ImageShape& image = model.input_of(model.layers[i]);
    flatten->is_view = image.pixels() == 1 || image.channels == 1;
    std::vector<layer::Dense*> readers;
    if (flatten->is_view || !only_dense_readers(model, i, readers)) continue;
    flatten->is_view = true;
    for (layer::Dense* dense : readers) dense->features = image;
  }
}

bool same_value(const Toml& one, const Toml& other) {
  if (one.spelling != other.spelling || one.items.size() != other.items.size()) return false;
  for (std::size_t i = 0; i < one.items.size(); ++i) {
    const Toml* twin =
        one.kind == Toml::Kind::table ? other.find(one.items[i].key) : &other.items[i];
    if (twin == nullptr || !same_value(one.items[i], *twin)) return false;
  }
  return true;
}

}  // namespace

Model build_model(const ModelFile& file, const Task& task) {
  Model model = Reader(file, task).model();
  flatten_by_views(model);
  return model;
}

bool same_definition(const ModelFile& one, const ModelFile& other) {
  return same_value(Toml::parse(one.text, one.name), Toml::parse(other.text, other.name));
}

}  // namespace covey
