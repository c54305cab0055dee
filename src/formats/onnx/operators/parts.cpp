// Operators that take parts of constants or of activations, and that join them.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

/// Evenly spaced places along an axis.
struct Stretch {
  Index first = 0, count = 0, step = 1;
};

/// A pool of single pixels does the stepping.
Activation part_of_pixels(Layers& layers, const Activation& x, Index axis, const Stretch& part) {
  const Placed image = as_image_along(layers, x, {axis});
  const Index place = inverse_of(image.order)[axis];
  std::vector<ImportedLayer::Ends> margins(x.rank() - 1);
  const Index end = std::min(part.first + part.count * part.step, x.dims()[axis]);
  margins[place] = {part.first, x.dims()[axis] - end};
  int layer = layers.add("crop", {image.layer}, {{"cropping", margins}});
  Dims strides(x.rank() - 1, 1);
  strides[place] = part.step;
  if (part.step > 1)
    layer = layers.add("avg_pool", {layer}, {{"kernel", Index{1}}, {"stride", strides}});
  return layers.image_result(image, layer);
}

Activation part_of(Layers& layers, const Activation& x, Index axis, Stretch part) {
  if (part.count == 1) part.step = 1;
  if (part.count < 1 || part.step < 1) refuse("it takes an empty part, or reverses an axis");
  if (part.count == x.dims()[axis]) return x;
  if (part.step > 1 || layers.order_of(x).back() != axis)
    return part_of_pixels(layers, x, axis, part);
  const Placed rows = layers.as_rows(x, {axis});
  return rows.result(
      layers.add("slice", {rows.layer}, {{"first", part.first}, {"channels", part.count}}), axis,
      part.count);
}

/// `axis` is the file's.
Value part_of(Site& site, const Value& value, Index axis, const Stretch& part) {
  if (const auto* x = std::get_if<Activation>(&value)) {
    if (part.step == 1 && part.count == site.dims(value)[axis]) return value;
    return part_of(site.layers, *x, sample_axis(axis, *x), part);
  }
  const Constant numbers = site.inventory.constant(value);
  Dims places = whole_numbers(blank({part.count}, {}));
  for (Index i = 0; i < part.count; ++i) places[i] = part.first + i * part.step;
  return selected(numbers, axis, places);
}

Activation joined(Layers& layers, const Sequence& parts, Index axis) {
  if (parts.size() == 1) return parts.front();
  Placed whole = layers.as_rows(parts.front(), {axis});
  const Shape pixels = layers.shape(whole.layer).spatial();
  std::vector<int> inputs;
  Index side = 0;
  for (const Activation& part : parts) {
    if (part.rank() == whole.dims.size()) whole.dims[axis] = part.dims()[axis];
    if (part.dims() != whole.dims)
      refuse("it cannot join {} to {}", part.dims(), parts.front().dims());
    const Dims shape = dims_of(pixels.with(part.dims()[axis]));
    inputs.push_back(layers.rearranged(layers.transposed(part, whole.order), shape));
    side += part.dims()[axis];
  }
  return whole.result(layers.add("concat", inputs), axis, side);
}

Value concat(Site& site) {
  const Index axis = axis_within(site.integer("axis", 1), site.dims(0).size());
  std::vector<Constant> constants;
  Index values = 0;
  Sequence parts;
  for (std::size_t i = 0; i < site.input_count(); ++i) {
    if (site.is<Activation>(i)) {
      parts.push_back(site.activation(i));
    } else {
      require_modest({values += size_of(site.dims(i))});
      constants.push_back(site.constant(i));
    }
  }
  if (parts.empty()) return joined(constants, axis);
  if (!constants.empty()) refuse("it joins weights or constants to the samples");
  return joined(site.layers, parts, sample_axis(axis, parts.front()));
}

Stretch stretch_of(Index start, Index end, Index step, Index side) {
  if (step == 0) refuse("it has a step of 0");
  const Index least = step > 0 ? 0 : -1, most = step > 0 ? side : side - 1;
  const auto place = [&](Index given) {
    return std::clamp(given < 0 ? given + side : given, least, most);
  };
  const Index first = step > 0 || side == 0 ? place(start) : std::max<Index>(place(start), 0);
  const Index length = step > 0 ? place(end) - first : first - place(end);
  return {first, divide_up(std::max<Index>(length, 0), std::abs(step)), step};
}

Value slice(Site& site) {
  const Dims dims = site.dims(0), starts = site.list("starts", 1).value_or(Dims{}),
             ends = site.list("ends", 2).value_or(Dims{});
  const Dims axes = site.list("axes", 3).value_or(all_axes(starts.size()));
  const Dims steps = site.list("steps", 4).value_or(Dims(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size() || starts.size() > dims.size())
    refuse("it needs as many starts, ends, axes and steps");
  Value value = site.value(0);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Index axis = axis_within(axes[i], dims.size());
    value = part_of(site, value, axis,
                    stretch_of(starts[i], ends[i], steps[i], site.dims(value)[axis]));
  }
  return value;
}

Activation gathered(Layers& layers, const Activation& x, Index axis, const Dims& places) {
  Sequence parts;
  for (auto first = places.begin(); first != places.end();) {
    auto last = first;
    while (last + 1 != places.end() && last[1] == *last + 1) ++last;
    parts.push_back(part_of(layers, x, axis, {*first, last - first + 1}));
    first = last + 1;
  }
  if (parts.empty()) refuse("it takes an empty part");
  return joined(layers, parts, axis);
}

Value gather(Site& site) {
  Dims dims = site.dims(0);
  const Index axis = axis_within(site.integer("axis", 0), dims.size());
  const Constant indices = site.constant(1);
  Dims places = whole_numbers(indices);
  for (Index& place : places) {
    if (place < 0) place += dims[axis];
    if (place < 0 || place >= dims[axis]) refuse("it has an index beyond its axis");
  }
  dims.insert(dims.erase(dims.begin() + axis), indices.dims.begin(), indices.dims.end());
  if (!site.is<Activation>(0)) return viewed(selected(site.constant(0), axis, places), View(dims));
  Activation y =
      gathered(site.layers, site.activation(0), sample_axis(axis, site.activation(0)), places);
  y.view = y.view.reshaped({dims.begin() + 1, dims.end()});
  return y;
}

/// Parts of this size, and a last one of what is left.
Dims even_sizes(Index side, Index size) {
  constexpr Index kMostParts = 1 << 10;
  if (size < 1 || side / size > kMostParts)
    refuse("it cannot split {} into parts of {}", side, size);
  Dims sizes(side / size, size);
  if (side % size > 0) sizes.push_back(side % size);
  return sizes;
}

Values split_into(Site& site, Index axis, const Dims& sizes) {
  Index first = 0;
  Values parts;
  for (const Index size : sizes) {
    if (size < 1 || size > site.dims(0)[axis] - first) refuse("its parts of {} do not fit", sizes);
    parts.push_back(part_of(site, site.value(0), axis, {first, size}));
    first += size;
  }
  return parts;
}

Values split(Site& site) {
  const Index axis = axis_within(site.integer("axis", 0), site.dims(0).size()),
              side = site.dims(0)[axis];
  const std::optional<Dims> sizes = site.list("split", 1);
  if (sizes && sizes->size() != site.node.outputs.size()) refuse("it needs a size for each part");
  return split_into(
      site, axis,
      sizes ? *sizes : even_sizes(side, divide_up(side, std::ssize(site.node.outputs))));
}

Sequence split_to_sequence(Site& site) {
  const Index axis = 1 + sample_axis(site.integer("axis", 0), site.activation(0));
  const Constant given = site.constant(1);
  const Dims sizes = whole_numbers(given);
  Sequence parts;
  for (const Value& part :
       split_into(site, axis,
                  given.dims.empty() ? even_sizes(site.dims(0)[axis], sizes.front()) : sizes)) {
    parts.push_back(std::get<Activation>(part));
    parts.back().is_shared = true;
  }
  return parts;
}

Activation sequence_at(Site& site) {
  const auto* parts = std::get_if<Sequence>(&site.value(0));
  if (parts == nullptr) refuse("it needs a sequence");
  return (
      *parts)[axis_within(whole_numbers(Constant::real(site.number(1))).front(), parts->size())];
}

}  // namespace

Rules part_rules() {
  return {{"Concat", giving(concat)},
          {"Slice", giving(slice)},
          {"Gather", giving(gather)},
          {"Split", split},
          {"SplitToSequence", giving(split_to_sequence)},
          {"SequenceAt", giving(sequence_at)}};
}

}  // namespace covey::from_onnx
