// Operators that only change how values are seen.
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

Value reshaped(Site& site) {
  const Dims has = site.seen(0).dims();
  Dims dims = site.shape(1);
  for (std::size_t i = 0; i < std::min(dims.size(), has.size()); ++i) {
    if (dims[i] == 0 && site.integer("allowzero", 0) == 0) dims[i] = has[i];
  }
  return reshape(site.seen(0), dims);
}

Value flatten(Site& site) {
  const Dims dims = site.seen(0).dims();
  const Index given = site.integer("axis", 1);
  const Index axis = given == std::ssize(dims) ? given : axis_within(given, dims.size());
  return reshape(site.seen(0),
                 {size_of(std::span(dims).first(axis)), size_of(std::span(dims).subspan(axis))});
}

Value squeeze(Site& site) {
  const Value& x = site.seen(0);
  const std::optional<Dims> axes = site.list("axes", 1);
  Dims kept = without(all_axes(x.rank()), axes_within(axes.value_or(Dims{}), x.rank()));
  if (!axes)
    std::erase_if(kept, [&](Index axis) { return x.side(axis) == 1 && !x.is_batch(axis); });
  return reshape(x, permuted(x.dims(), kept));
}

Value unsqueeze(Site& site) {
  Dims dims = site.seen(0).dims();
  const Dims given = site.list("axes", 1).value_or(Dims{});
  const Dims axes = axes_within(given, dims.size() + given.size());
  if (axes.size() != given.size()) refuse("it names an axis twice");
  for (const Index axis : axes) dims.insert(dims.begin() + axis, 1);
  return reshape(site.seen(0), dims);
}

Value transposed(Site& site) {
  Dims reversed = all_axes(site.seen(0).rank());
  std::ranges::reverse(reversed);
  return transpose(site.seen(0), site.integers("perm", reversed));
}

/// The sides of an image, and that of the blocks that go between its pixels and its channels.
std::array<Index, 5> sides_and_block(const Site& site) {
  const Dims dims = site.seen(0).dims();
  const Index block = site.integer("blocksize", 0);
  if (dims.size() != 4 || block < 1 || block > (1 << 10))
    refuse("it needs an image and a blocksize");
  return {dims[0], dims[1], dims[2], dims[3], block};
}

Value depth_to_space(Site& site) {
  const auto [n, c, h, w, b] = sides_and_block(site);
  const Value& x = site.seen(0);
  const Value moved = site.text("mode", "DCR") == "DCR"
                          ? transpose(reshape(x, {n, b, b, c / (b * b), h, w}), {0, 3, 4, 1, 5, 2})
                          : transpose(reshape(x, {n, c / (b * b), b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(moved, {n, c / (b * b), h * b, w * b});
}

Value space_to_depth(Site& site) {
  const auto [n, c, h, w, b] = sides_and_block(site);
  const Value split = reshape(site.seen(0), {n, c, h / b, b, w / b, b});
  return reshape(transpose(split, {0, 3, 5, 1, 2, 4}), {n, c * b * b, h / b, w / b});
}

Value expand(Site& site) {
  const Dims dims = broadcast_dims(site.seen(0).dims(), site.shape(1));
  if (size_of(dims) == size_of(site.seen(0).dims())) return reshape(site.seen(0), dims);
  return filling(broadcast(site.value(0, Slot::repeated), dims), site.constant(1));
}

Value tile(Site& site) {
  Value x = site.value(0, Slot::repeated);
  const Dims repeats = site.shape(1);
  if (repeats.size() != x.rank()) refuse("it needs a count for each axis");
  for (const Index axis : all_axes(x.rank())) {
    if (repeats[axis] == 1) continue;
    Dims dims = x.dims(), apart = dims;
    dims[axis] = size_of(Dims{dims[axis], repeats[axis]});
    if (apart[axis] > 1) apart.insert(apart.begin() + axis, 1);
    x = reshape(x, apart);
    apart[axis] = repeats[axis];
    x = reshape(broadcast(x, apart), dims);
  }
  return filling(x, site.constant(1));
}

// PyTorch's older exporter stores equal weights once, and gives the others their names with this.
Value identity(Site& site) {
  const std::string& name = site.node.outputs.front();
  const bool is_copy = site.seen(0).is_weight() && site.whole.inventory.is_from_module(name);
  return is_copy ? renamed(site.seen(0), name) : site.seen(0);
}

}  // namespace

Rules view_rules() {
  return {{"Reshape", reshaped},
          {"Flatten", flatten},
          {"Squeeze", squeeze},
          {"Unsqueeze", unsqueeze},
          {"Transpose", transposed},
          {"DepthToSpace", depth_to_space},
          {"SpaceToDepth", space_to_depth},
          {"Expand", expand},
          {"Tile", tile},
          {"Identity", identity}};
}

}  // namespace covey::from_onnx
