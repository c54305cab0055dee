// Operators that only change how values are seen. They take constants, weights and activations.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

Dims of_one_sample(const Site& site, const Dims& dims) {
  if (dims.empty() || dims.front() != site.whole.batch) refuse("it moves the axis of the batch");
  return {dims.begin() + 1, dims.end()};
}

Value reshaped(const Site& site, Value value, const Dims& dims) {
  if (auto* x = std::get_if<Activation>(&value)) {
    x->view = x->view.reshaped(of_one_sample(site, dims));
  } else if (auto* weight = std::get_if<Weight>(&value)) {
    weight->view = weight->view.reshaped(dims);
  } else {
    const Constant numbers = site.inventory.constant(value);
    return viewed(numbers, View(numbers.dims).reshaped(dims));
  }
  return value;
}

Value transposed(Site& site, const Value& value, const Dims& order) {
  if (!std::ranges::is_permutation(order, all_axes(site.dims(value).size())))
    refuse("{} is no order of its axes", order);
  if (const auto* x = std::get_if<Activation>(&value)) {
    Dims axes;
    for (const Index axis : std::span(order).subspan(1)) axes.push_back(sample_axis(axis, *x));
    return site.layers.transposed(*x, axes);
  }
  if (const auto* weight = std::get_if<Weight>(&value)) {
    if (const auto view = weight->view.transposed(order)) return weight->seen_as(*view);
  }
  const Constant numbers = site.inventory.constant(value);
  return viewed(numbers, View(numbers.dims).transposed(order).value());
}

Value reshape(Site& site) {
  const Dims has = site.dims(0);
  Dims dims = whole_numbers(site.constant(1));
  for (std::size_t i = 0; i < std::min(dims.size(), has.size()); ++i) {
    if (dims[i] == 0 && site.integer("allowzero", 0) == 0) dims[i] = has[i];
  }
  if (const auto free = std::ranges::find(dims, -1); free != dims.end()) {
    *free = 1;
    *free = size_of(has) / std::max<Index>(size_of(dims), 1);
  }
  return reshaped(site, site.value(0), dims);
}

Value flatten(Site& site) {
  const Dims dims = site.dims(0);
  const Index given = site.integer("axis", 1);
  const Index axis = given == std::ssize(dims) ? given : axis_within(given, dims.size());
  return reshaped(site, site.value(0),
                  {size_of(std::span(dims).first(axis)), size_of(std::span(dims).subspan(axis))});
}

Value squeeze(Site& site) {
  const Dims has = site.dims(0);
  const std::optional<Dims> axes = site.list("axes", 1);
  Dims kept = all_axes(has.size());
  if (!axes)
    std::erase_if(
        kept, [&](Index axis) { return has[axis] == 1 && (axis > 0 || !site.is<Activation>(0)); });
  for (const Index axis : axes.value_or(Dims{})) std::erase(kept, axis_within(axis, has.size()));
  return reshaped(site, site.value(0), permuted(has, kept));
}

Value unsqueeze(Site& site) {
  Dims dims = site.dims(0);
  const Dims given = site.list("axes", 1).value_or(Dims{});
  std::set<Index> axes;
  for (const Index axis : given) axes.insert(axis_within(axis, dims.size() + given.size()));
  if (axes.size() != given.size()) refuse("it names an axis twice");
  for (const Index axis : axes) dims.insert(dims.begin() + axis, 1);
  return reshaped(site, site.value(0), dims);
}

Value transpose(Site& site) {
  Dims reversed = all_axes(site.dims(0).size());
  std::ranges::reverse(reversed);
  return transposed(site, site.value(0), site.integers("perm", reversed));
}

/// The sides of an image, and that of the blocks that go between its pixels and its channels.
std::array<Index, 5> sides_and_block(const Site& site) {
  const Dims dims = site.dims(0);
  const Index block = site.integer("blocksize", 0);
  if (dims.size() != 4 || block < 1 || block > (1 << 10))
    refuse("it needs an image and a blocksize");
  return {dims[0], dims[1], dims[2], dims[3], block};
}

Value depth_to_space(Site& site) {
  const auto [n, c, h, w, b] = sides_and_block(site);
  const bool has_blocks_first = site.text("mode", "DCR") == "DCR";
  const Value split = reshaped(
      site, site.value(0),
      has_blocks_first ? Dims{n, b, b, c / (b * b), h, w} : Dims{n, c / (b * b), b, b, h, w});
  const Value moved =
      transposed(site, split, has_blocks_first ? Dims{0, 3, 4, 1, 5, 2} : Dims{0, 1, 4, 2, 5, 3});
  return reshaped(site, moved, {n, c / (b * b), h * b, w * b});
}

Value space_to_depth(Site& site) {
  const auto [n, c, h, w, b] = sides_and_block(site);
  const Value split = reshaped(site, site.value(0), {n, c, h / b, b, w / b, b});
  return reshaped(site, transposed(site, split, {0, 3, 5, 1, 2, 4}), {n, c * b * b, h / b, w / b});
}

Value expand(Site& site) {
  const Dims dims = broadcast_dims(site.dims(0), whole_numbers(site.constant(1)));
  if (size_of(dims) == size_of(site.dims(0))) return reshaped(site, site.value(0), dims);
  if (!site.is<Activation>(0)) return expanded(site.constant(0), dims);
  if (dims.size() != site.dims(0).size()) refuse("it moves the axis of the batch");
  return expanded(site, site.activation(0), of_one_sample(site, dims));
}

// PyTorch's older exporter stores equal weights once, and gives the others their names with this.
Value identity(Site& site) {
  Value value = site.value(0);
  auto* weight = std::get_if<Weight>(&value);
  const std::string& name = site.node.outputs.front();
  if (weight != nullptr && site.inventory.is_from_module(name)) weight->name = name;
  return value;
}

/// Covey computes in float32, whatever real type the file asks for.
Value cast(Site& site, bool to_whole, bool to_boolean) {
  if (!site.is<Constant>(0) && !to_whole) return site.value(0);
  if (site.is<Noise>(0) && std::get<Noise>(site.value(0)).chance) return site.value(0);
  if (site.is<Activation>(0)) refuse("it rounds activations to whole numbers");
  Constant numbers = site.constant(0);
  numbers.is_whole = to_whole;
  for (double& value : numbers.values) value = to_boolean ? static_cast<double>(value != 0) : value;
  return rounded(numbers);
}

Value cast_to(Site& site) {
  const Element to = element_of(site.integer("to", 0));
  return cast(site, !is_real(to), to == Element::boolean);
}

Value cast_like(Site& site) {
  return cast(site, site.is<Constant>(1) && std::get<Constant>(site.value(1)).is_whole, false);
}

Constant shape(Site& site) {
  const Dims dims = site.dims(0);
  const Index rank = std::ssize(dims);
  const auto place = [&](Index given) {
    return std::clamp<Index>(given < 0 ? given + rank : given, 0, rank);
  };
  const Index first = place(site.integer("start", 0)),
              end = std::max(first, place(site.integer("end", rank)));
  return Constant::list({dims.begin() + first, dims.begin() + end});
}

}  // namespace

Rules view_rules() {
  return {{"Reshape", giving(reshape)},
          {"Flatten", giving(flatten)},
          {"Squeeze", giving(squeeze)},
          {"Unsqueeze", giving(unsqueeze)},
          {"Transpose", giving(transpose)},
          {"DepthToSpace", giving(depth_to_space)},
          {"SpaceToDepth", giving(space_to_depth)},
          {"Expand", giving(expand)},
          {"Identity", giving(identity)},
          {"Cast", giving(cast_to)},
          {"CastLike", giving(cast_like)},
          {"Shape", giving(shape)},
          {"Size", giving([](Site& site) {
             return Constant{{}, {static_cast<double>(size_of(site.dims(0)))}};
           })}};
}

}  // namespace covey::from_onnx
