#include "formats/onnx/ends.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "graph/sides.hpp"

namespace covey::from_onnx {
namespace {

/// Older files list their weights among the inputs too.
const Port& sole_input(const File& file) {
  std::set<std::string_view> stored;
  for (const StoredTensor& tensor : file.initializers) stored.insert(tensor.name);
  std::vector<std::string> names;
  for (const Port& port : file.inputs) {
    if (!stored.contains(port.name)) names.push_back(port.name);
  }
  if (names.size() != 1) refuse("it has the inputs {}, but Covey trains models with one", names);
  return *std::ranges::find(file.inputs, names.front(), &Port::name);
}

/// The first node after the input that cares which axis is which. Null if there is none.
const FileNode* first_discerning(const File& file, const std::string& input) {
  const std::set<std::string_view> indifferent{"Add",      "Sub",      "Mul", "Div",     "Cast",
                                               "CastLike", "Identity", "Pad", "Dropout", "Clip"};
  std::set<std::string_view> reached{input};
  for (const FileNode& node : file.nodes) {
    const auto is_reached = [&](const std::string& name) { return reached.contains(name); };
    if (node.type == "Shape" || std::ranges::none_of(node.inputs, is_reached)) continue;
    if (node.type == "CastLike" && !is_reached(node.inputs.front())) continue;
    if (!indifferent.contains(node.type)) return &node;
    reached.insert(node.outputs.begin(), node.outputs.end());
  }
  return nullptr;
}

/// As Keras's models do before their first convolution.
bool brings_last_axis_first(const FileNode& node, std::size_t rank) {
  if (node.type != "Transpose" || !node.attributes.contains("perm")) return false;
  const Dims& order = node.attributes.at("perm").integers;
  return order.size() == rank && order[1] == std::ssize(order) - 1;
}

bool has_channels_last(const File& file, const Port& input) {
  const FileNode* node = first_discerning(file, input.name);
  if (node != nullptr) {
    const std::string& type = node->type;
    if (type.starts_with("Conv") || type.ends_with("Pool") || type == "BatchNormalization" ||
        type == "InstanceNormalization")
      return false;
    if (brings_last_axis_first(*node, input.dims.size())) return true;
  }
  // Few channels are likelier than few pixels. Two sides that do not tell are kept as they lie.
  const auto is_few = [](Index side) { return side >= 1 && side <= 4; };
  const bool is_last_few = is_few(input.dims.back());
  return is_few(input.dims[1]) != is_last_few ? is_last_few : input.dims.size() == 3;
}

Ending ending_of(const Layers& layers, int index) {
  const ImportedLayer* layer = layers.find(index);
  if (layer == nullptr) return Ending::none;
  if (layer->type == "softmax")
    return layers.is_forbidden(index) ? Ending::log_softmax : Ending::softmax;
  const bool is_sigmoid = layer->type == "activation" &&
                          std::get<std::string>(layer->attributes.at("activation")) == "sigmoid";
  return is_sigmoid ? Ending::sigmoid : Ending::none;
}

int output_layer(Layers& layers, const Activation& y, const Entrance& entrance) {
  const Shape held = layers.shape(y.layer);
  if (y.rank() <= 1 || held.pixels() == 1) return layers.as_rows(y, all_axes(y.rank())).layer;
  // A map stays as its layer has it, wherever its channels went, or if it has lost its only one.
  const std::optional<View> own = y.view.transposed(layers.order_of(y));
  const bool is_as_held =
      own && own->is_in_order() && (own->dims() == dims_of(held) || held.channels() == 1);
  if (is_as_held && held.spatial() == entrance.shape.spatial()) return y.layer;
  return layers
      .as_image(y, entrance.has_channels_last ? all_axes(y.rank()) : channels_last(y.rank()))
      .layer;
}

}  // namespace

Entrance entrance_of(const File& file) {
  constexpr std::array<Index, 4> kUsualSides{0, 256, 224, 64};  // by the number of spatial axes
  const Port& input = sole_input(file);
  if (input.dims.size() < 2 || std::ssize(input.dims) > 1 + kMostSampleAxes)
    refuse("its input must have an axis for the batch, and 1 to 4 more");
  Dims dims(input.dims.begin() + 1, input.dims.end());
  const bool is_last = dims.size() == 1 || has_channels_last(file, input);
  const Dims order = is_last ? all_axes(dims.size()) : channels_last(dims.size());
  if (dims[order.back()] == 0) refuse("its input must have a fixed number of channels");
  std::ranges::replace(dims, 0, kUsualSides[dims.size() - 1]);

  Shape shape;
  for (const Index side : permuted(dims, order)) shape.append(side);
  // A batch of one could not be told from other sides of 1.
  const Index batch = input.dims.front() > 0 ? input.dims.front() : 2;
  size_of(Dims{batch, size_of(dims)});
  return {input.name,
          batch,
          dims.size() == 1 ? shape.with(1) : shape,
          {kInputLayer, View(dims, order)},
          is_last};
}

std::pair<int, Ending> exit_of(Layers& layers, Activation output, const Entrance& entrance) {
  const int last = output.layer;
  const Ending ending = ending_of(layers, last);
  if (ending != Ending::none) {
    output.layer = layers.find(last)->inputs.front();
    const int logits = output_layer(layers, output, entrance);
    const bool is_over_channels = layers.shape(logits).channels() == layers.shape(last).channels();
    if (ending == Ending::sigmoid || is_over_channels) return {logits, ending};
    output.layer = last;
  }
  layers.require_readable(last);
  return {output_layer(layers, output, entrance), Ending::none};
}

}  // namespace covey::from_onnx
