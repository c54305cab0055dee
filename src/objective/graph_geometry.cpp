#include "objective/graph_geometry.hpp"

#include <algorithm>
#include <cmath>

#include "graph/spatial_axes.hpp"

namespace covey {
namespace {

/// For each side of the input, the share of it around its centre that a value stands for. Unlike a
/// step, that does not change when pixels are resized or regrouped. Empty if it is not known.
using Cover = std::vector<double>;

constexpr std::array<std::string_view, 5> kRegrouping{"resize", "upsample", "rearrange", "reshape",
                                                      "transpose"};

/// To within the pixel that an odd margin leaves over.
bool is_centred(const Node& node, const Shape& from) {
  const int axes = from.rank();
  Shape before = Shape::filled(axes, 0);
  if (const Property* cropping = node.attributes.find("cropping")) {
    before = read_margins(*cropping, axes).before;
  } else if (node.type == "crop") {
    return true;
  } else if (const Property* step = node.attributes.find("step");
             step != nullptr && step->real() != 1) {
    return false;
  } else if (const Property* first = node.attributes.find("first")) {
    before = Shape::filled(axes, static_cast<Index>(first->real()));
  }
  for (int axis = 0; axis < axes; ++axis) {
    const Index spare = from[axis] - node.shape[axis];
    if (spare != 0 && std::abs(spare - 2 * before[axis]) > 1) return false;
  }
  return true;
}

/// How many pixels of its operand there are to one of a node's. Empty if that is not known.
std::vector<double> strides_of(const Node& node, const Shape& from) {
  std::vector<double> strides(from.rank(), 1);
  if (node.type == "pad") return strides;
  if (node.type == "crop" || node.type == "slice")
    return is_centred(node, from) ? strides : Cover();
  const Property *kernel = node.attributes.find("kernel"), *given = node.attributes.find("stride");
  if (kernel == nullptr) return {};
  if (given == nullptr && node.type.ends_with("_pool")) given = kernel;
  if (given == nullptr) return strides;
  std::ranges::transform(read_lengths(*given, from.rank(), 1), strides.begin(), [&](Index stride) {
    return node.type == "conv_transpose" ? 1 / static_cast<double>(stride)
                                         : static_cast<double>(stride);
  });
  return strides;
}

Cover cover_after(const Node& node, const Shape& from, Cover cover) {
  const Shape to = node.shape.spatial();
  if (to.size() == 1) return {};
  if (to == from || std::ranges::count(kRegrouping, node.type) > 0) return cover;
  if (to.rank() != from.rank() || to.rank() != std::ssize(cover)) return {};
  const std::vector<double> strides = strides_of(node, from);
  if (strides.empty()) return {};
  for (int axis = 0; axis < to.rank(); ++axis)
    cover[axis] *= strides[axis] * static_cast<double>(to[axis]) / static_cast<double>(from[axis]);
  return cover;
}

/// Where branches join, the first that has a cover gives it.
Cover cover_of(const Graph& graph, int last, const Shape& sides) {
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<Cover> covers(nodes.size());
  for (const Port& input : graph.inputs()) {
    if (sides.size() > 1 && nodes[input.node].shape.spatial() == sides)
      covers[input.node].assign(sides.rank(), 1);
  }
  for (int i = 0; i <= last; ++i) {
    for (const int operand : nodes[i].inputs) {
      if (covers[i].empty() && !covers[operand].empty())
        covers[i] = cover_after(nodes[i], nodes[operand].shape.spatial(), covers[operand]);
    }
  }
  return covers[last];
}

}  // namespace

MapGeometry geometry_of(const Graph& graph, std::size_t output, std::size_t input) {
  const Shape from = graph.input(input).spatial(), to = graph.output(output).spatial();
  if (to.size() == 1 || to.rank() > Placement::kAxes ||
      to.widened(Placement::kAxes) == from.widened(Placement::kAxes))
    return {};
  MapGeometry geometry{from, to};
  if (to.rank() == from.rank())
    geometry.steps = cover_of(graph, graph.outputs()[output].node, from);
  for (int axis = 0; axis < std::ssize(geometry.steps); ++axis) {
    // The quotients on the way were rounded, and a step of 1 must be just that.
    double& step = geometry.steps[axis] *=
        static_cast<double>(from[axis]) / static_cast<double>(to[axis]);
    if (std::abs(step - std::round(step)) < 1e-9) step = std::round(step);
  }
  return geometry;
}

}  // namespace covey
