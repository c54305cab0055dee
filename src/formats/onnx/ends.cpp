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

bool needs_channels_first(const FileNode& node) {
  const std::string& type = node.type;
  return type.starts_with("Conv") || type.ends_with("Pool") || type == "BatchNormalization" ||
         type == "InstanceNormalization";
}

/// What samples with just the input's sides say: by their shape, or else by their stated layout.
std::optional<bool> have_channels_last(const GivenSamples& samples, const Dims& sides) {
  const bool fit_last = dims_of(samples.shape) == sides;
  const bool fit_first = dims_of(samples.shape.channels_first()) == sides;
  if (fit_last != fit_first) return fit_last;
  if (!fit_last || samples.layout.empty()) return std::nullopt;
  return !samples.layout.starts_with("nc");
}

bool has_channels_last(const File& file, const Port& input, const GivenSamples& samples) {
  const FileNode* node = first_discerning(file, input.name);
  if (node != nullptr && needs_channels_first(*node)) return false;
  if (const auto known = have_channels_last(samples, {input.dims.begin() + 1, input.dims.end()}))
    return *known;
  if (node != nullptr && brings_last_axis_first(*node, input.dims.size())) return true;
  // Few channels are likelier than few pixels. Two sides that do not tell are kept as they lie.
  const auto is_few = [](Index side) { return side >= 1 && side <= 4; };
  const bool is_last_few = is_few(input.dims.back());
  return is_few(input.dims[1]) != is_last_few ? is_last_few : input.dims.size() == 3;
}

/// Nothing unless the file says whether its input has them last.
std::optional<bool> stated_channels(const File& file) {
  const auto found = file.metadata.find("covey_channels");
  if (found == file.metadata.end()) return std::nullopt;
  if (found->second != "first" && found->second != "last")
    refuse("its covey_channels must be first or last, not {:?}", found->second);
  return found->second == "last";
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

/// A map has its channels where the input has them, unless only the other end leaves its pixels.
int output_layer(Layers& layers, const Activation& y, const Entrance& entrance) {
  const Shape held = layers.shape(y.layer);
  if (y.rank() <= 1 || held.pixels() == 1) return layers.as_rows(y, all_axes(y.rank())).layer;
  const Dims pixels = dims_of(entrance.shape.spatial());
  if (y.dims() == pixels) return layers.rearranged(y, dims_of(entrance.shape.spatial().with(1)));
  const Dims as_input = entrance.has_channels_last ? all_axes(y.rank()) : channels_last(y.rank());
  const Dims at_other_end =
      entrance.has_channels_last ? channels_last(y.rank()) : all_axes(y.rank());
  const auto keeps_pixels = [&](const Dims& order) {
    return std::ranges::equal(std::span(order).first(y.rank() - 1), pixels, {},
                              [&](Index axis) { return y.dims()[axis]; });
  };
  const bool has_moved = !keeps_pixels(as_input) && keeps_pixels(at_other_end);
  return layers.as_image(y, has_moved ? at_other_end : as_input).layer;
}

}  // namespace

Entrance entrance_of(const File& file, const GivenSamples& samples) {
  constexpr std::array<Index, 4> kUsualSides{0, 256, 224, 64};  // by the number of spatial axes
  const Port& input = sole_input(file);
  if (input.dims.size() < 2 || std::ssize(input.dims) > 1 + kMostSampleAxes)
    refuse("its input must have an axis for the batch, and 1 to 4 more");
  Dims dims(input.dims.begin() + 1, input.dims.end());
  const std::optional<bool> stated = stated_channels(file);
  const bool is_last = dims.size() == 1 || stated.value_or(has_channels_last(file, input, samples));
  const Dims order = is_last ? all_axes(dims.size()) : channels_last(dims.size());
  if (dims[order.back()] == 0) refuse("its input must have a fixed number of channels");
  std::ranges::replace(dims, 0, kUsualSides[dims.size() - 1]);

  Shape shape;
  for (const Index side : permuted(dims, order)) shape.append(side);
  // A row is a series, unless its one axis is said to be the channels.
  if (dims.size() == 1) shape = stated ? shape.widened(3) : shape.with(1);
  // A batch of one could not be told from other sides of 1.
  const Index batch = input.dims.front() > 0 ? input.dims.front() : 2;
  size_of(Dims{batch, size_of(dims)});
  return {input.name, batch, shape, {kInputLayer, View(dims, order)}, is_last};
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
