#include "formats/onnx/ends.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/sides.hpp"
#include "tracing/layout.hpp"
#include "tracing/outputs.hpp"

namespace covey::from_onnx {
namespace {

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

/// Sides that the file leaves free are those of the samples, or else usual ones.
void choose_free_sides(Dims& sides, const Shape& samples) {
  constexpr std::array<Index, 4> kUsualSides{0, 256, 224, 64};  // by the number of spatial axes
  const bool are_given = samples.rank() == std::ssize(sides);
  if (sides.back() == 0) refuse("its input must have a fixed number of channels");
  for (int axis = 0; axis < std::ssize(sides); ++axis) {
    if (sides[axis] == 0) sides[axis] = are_given ? samples[axis] : kUsualSides[sides.size() - 1];
  }
}

Entrance entrance_of(const File& file, const Port& input, const GivenSamples& samples) {
  if (input.dims.empty() || std::ssize(input.dims) > 1 + kMostSampleAxes)
    refuse("its input {:?} must have an axis for the batch, and up to 4 more", input.name);
  Dims sides(input.dims.begin() + 1, input.dims.end());
  const bool is_row = sides.size() <= 1;
  const bool is_last = is_row || has_channels_last(file, input, samples);
  if (!is_last) std::ranges::rotate(sides, sides.begin() + 1);
  if (!sides.empty()) choose_free_sides(sides, samples.shape);
  Entrance entrance{input, {}, sides, is_last};
  for (const Index side : sides) entrance.shape.append(side);
  if (!is_last) std::ranges::rotate(entrance.dims, entrance.dims.end() - 1);
  if (!is_row) return entrance;
  // A row is flat, unless the samples have its values as a series or as one pixel.
  const Shape& given = samples.shape;
  const bool is_given = given.rank() > 0 && given.size() == size_of(sides) &&
                        (given.pixels() == 1 || given.channels() == 1);
  entrance.shape = is_given ? given : entrance.shape.widened(1);
  return entrance;
}

/// A map has its channels where the input has them, unless only the other end leaves its pixels.
Value with_channels_last(const Value& y, const Entrance& entrance) {
  const Dims pixels = dims_of(entrance.shape.spatial());
  Dims dims = y.dims();
  if (std::ranges::equal(std::span(dims).subspan(1), pixels)) {
    dims.push_back(1);
    return reshape(y, dims);
  }
  const auto keeps_pixels = [&](const Value& map) {
    return std::ranges::equal(std::span(map.view.dims()).subspan(1, y.rank() - 2), pixels);
  };
  const bool is_last = entrance.has_channels_last && (entrance.dims.size() > 1 || y.rank() < 4);
  const Value turned = move_axis(y, 1, -1);
  const Value &as_input = is_last ? y : turned, &other = is_last ? turned : y;
  return !keeps_pixels(as_input) && keeps_pixels(other) ? other : as_input;
}

/// All samples get what is computed over the batch, such as a loss.
Value for_each_sample(Value y, const Entrance& entrance) {
  Tracer& tracer = *y.tracer;
  const bool is_repeated = y.repeated && y.side(0) == tracer.batch() && y.repeated->side(0) == 1;
  if (y.layer < 0 || (size_of(y.dims()) > 1 && !is_repeated))
    refuse("it has an output that is neither one for each sample nor a single number");
  // A mean may have been written as a division by that size, which nothing would show.
  if (entrance.port.dims.front() > 0)
    refuse("it has one output for a batch of a fixed size; export it with a free batch");
  Dims sides{1};
  if (is_repeated) {
    sides = y.dims();
    sides.front() = 1;
    y = broadcast(*y.repeated, sides);
    sides.erase(sides.begin());
  }
  const int layer = tracer.holding(y, sides.empty() ? Dims{1} : sides);
  return tracer.value_of(tracer.add("broadcast", {layer}, {{"each_sample", true}}));
}

}  // namespace

// Older files list their weights among the inputs too.
std::vector<Entrance> entrances_of(const File& file, const GivenSamples& samples) {
  std::set<std::string_view> stored;
  for (const StoredTensor& tensor : file.initializers) stored.insert(tensor.name);
  std::vector<Port> inputs = file.inputs;
  std::erase_if(inputs, [&](const Port& port) { return stored.contains(port.name); });
  if (inputs.empty()) refuse("it has no input");
  std::vector<Entrance> all;
  all.reserve(inputs.size());
  for (const Port& input : inputs)
    all.push_back(entrance_of(file, input, all.empty() ? samples : GivenSamples{}));
  return all;
}

// A batch of one could not be told from other sides of 1.
Index batch_of(const std::vector<Entrance>& entrances) {
  Index batch = 0;
  for (const Entrance& entrance : entrances) {
    const Index own = entrance.port.dims.front();
    if (own > 0 && batch > 0 && own != batch)
      refuse("its inputs have batches of {} and {}", batch, own);
    batch = std::max(batch, own);
    size_of(Dims{std::max<Index>(batch, 2), size_of(entrance.dims)});
  }
  return batch > 0 ? batch : 2;
}

Value entered(Tracer& tracer, int layer, const Entrance& entrance) {
  const Value x = tracer.value_of(layer);
  Dims dims = entrance.dims;
  dims.insert(dims.begin(), tracer.batch());
  return reshape(entrance.has_channels_last ? x : move_axis(x, -1, 1), dims);
}

std::pair<int, Ending> exit_of(Value output, const Entrance& entrance) {
  if (!output.has_samples) output = for_each_sample(output, entrance);
  Tracer& tracer = *output.tracer;
  if (tracer.batch() == 1) output = with_rank(output, output.rank() + (output.batch ? 0 : 1));
  if (!output.is_batch(0) || output.side(0) != tracer.batch())
    refuse("it has an output whose first axis is not the batch");
  if (std::ssize(output.view.dims()) > 1 + kMostSampleAxes)
    refuse("it has an output with more than three spatial axes");
  const bool is_flat = is_vector(output);
  return tracing::exit_of(is_flat ? output : with_channels_last(output, entrance), is_flat);
}

}  // namespace covey::from_onnx
