// Operations that take parts of values, join them, or add margins.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"

namespace covey::tracing {
namespace {

using Ends = ImportedLayer::Ends;

/// The layer that `make` adds along one axis, which then has this side.
template <class Make>
Value changed_along(const Value& x, Index axis, Index side, Make make) {
  const auto [placed, held] = along(x, axis);
  const int layer = make(placed.layer, held);
  if (x.tracer->is_free(placed.layer, held)) x.tracer->build_size_in(layer);
  return placed.result(layer, axis, side);
}

void require_fixed_side(const Value& x, Index axis) {
  if (!x.is_batch(axis) && x.layer >= 0 && x.tracer->may_be_batch(x.layer, x.side(axis)))
    refuse("it picks among the samples of a batch");
}

/// Places that x lacks are zeros.
Value stretch_of(const Value& x, Index axis, Index first, Index count, Index step) {
  require_fixed_side(x, axis);
  return changed_along(x, axis, count, [&](int layer, Index held) {
    return x.tracer->add("slice", {layer},
                         {{"axis", held}, {"first", first}, {"count", count}, {"step", step}});
  });
}

/// With a flat list of indices, which is the same for all samples.
Value listed(const Value& x, Index axis, const Value& indices) {
  const Index count = indices.side(0);
  return changed_along(x, axis, count, [&](int layer, Index held) {
    return x.tracer->add("gather", {layer, x.tracer->holding(indices, {count})}, {{"axis", held}});
  });
}

Value at_places(const Value& x, Index axis, const Dims& places) {
  if (x.is_constant()) return selected(x, axis, places);
  if (places.empty()) refuse("it takes an empty part");
  const Index count = std::ssize(places), step = count > 1 ? places[1] - places[0] : 1;
  const auto is_uneven = [&](Index place, Index next) { return next - place != step; };
  if (step != 0 && std::ranges::adjacent_find(places, is_uneven) == places.end())
    return slice(x, axis, places.front(), count, step);
  require_within_sample(x, axis);
  require_fixed_side(x, axis);
  return listed(x, axis, constant_of(x.tracer, {count}, places));
}

Dims places_in(const Value& x, Index axis, const Value& indices) {
  const Index side = x.side(axis);
  Dims places;
  for (const Number& number : *indices.numbers) {
    const Index place = whole_number(x.is_constant() ? number.value : x.tracer->use(number));
    if (place < -side || place >= side) refuse("it has an index beyond its axis");
    places.push_back(place < 0 ? place + side : place);
  }
  return places;
}

/// The rows of a table that each sample's indices name.
Value looked_up(const Value& table, const Value& indices) {
  Tracer& tracer = *indices.tracer;
  const Placed placed = labelled(indices, Dims(indices.rank())).first;
  const Index width = table.side(1);
  const int layer = tracer.add("gather", {tracer.holding(table, table.dims()), placed.layer});
  Dims dims = indices.view.dims(), order = completed(placed.order, indices.rank());
  dims.push_back(width);
  order.push_back(std::ssize(order));
  return in_place_of(indices, layer, View(dims, order));
}

/// Where NumPy's `pad` finds the value for a place outside an axis.
Index source_of(Index place, Index side, const std::string& mode) {
  const auto within = [&](Index period) { return (place % period + period) % period; };
  if (mode == "edge" || side == 1) return std::clamp<Index>(place, 0, side - 1);
  if (mode == "wrap") return within(side);
  if (mode != "reflect") refuse("it pads in the mode {:?}", mode);
  return side - 1 - std::abs(side - 1 - within(2 * side - 2));
}

Value padded_along(const Value& x, Index axis, const Ends& ends, const std::string& mode) {
  const Index side = x.side(axis), count = ends[0] + side + ends[1];
  if (count < 1) refuse("it leaves nothing of an axis");
  if (mode == "constant") return stretch_of(x, axis, -ends[0], count, 1);
  Dims places(blank_numbers({count}).size());
  for (Index i = 0; i < count; ++i) places[i] = source_of(i - ends[0], side, mode);
  return at_places(x, axis, places);
}

/// With the layers for images, which suit any size. Clears the margins that it has added.
Value padded_pixels(const Value& x, Margins& margins, const std::string& mode) {
  const Dims order = order_of(x);
  if (!x.has_samples || order.size() < 2 || order.size() > 4) return x;
  const Margins none(order.size() - 1);
  Margins padding, cropping;
  for (const Index axis : std::span(order).first(none.size())) {
    const auto [before, after] = std::exchange(margins[axis], {});
    padding.push_back({std::max<Index>(before, 0), std::max<Index>(after, 0)});
    cropping.push_back({std::max<Index>(-before, 0), std::max<Index>(-after, 0)});
  }
  if (padding == none && cropping == none) return x;
  const Placed image = place(x, order);
  Attributes attributes{{"padding", padding}};
  if (mode != "constant") attributes["mode"] = mode;
  int layer = image.layer;
  if (cropping != none) layer = x.tracer->add("crop", {layer}, {{"cropping", cropping}});
  if (padding != none) layer = x.tracer->add("pad", {layer}, attributes);
  return image.resized(layer);
}

Dims joined_dims(const Values& parts, Index axis) {
  Dims dims = parts.front().dims();
  Index side = 0;
  for (const Value& part : parts) {
    if (part.rank() == dims.size()) dims[axis] = part.side(axis);
    if (part.dims() != dims) refuse("it cannot join {} to {}", part.dims(), parts.front().dims());
    size_of(Dims{side += dims[axis]});
  }
  dims[axis] = side;
  return dims;
}

}  // namespace

Value slice(const Value& x, Index axis, Index first, Index count, Index step) {
  axis = axis_within(axis, x.rank());
  if (count == 1) step = 1;
  if (x.is_constant()) {
    Dims places(blank_numbers({count}).size());
    for (Index i = 0; i < count; ++i) places[i] = first + i * step;
    return selected(x, axis, places);
  }
  if (count == 0) refuse("it takes an empty part");
  if (count == x.side(axis) && step == 1) return x;
  if (!x.is_batch(axis)) return stretch_of(x, axis, first, count, step);
  // Batches that were joined can be taken apart again.
  const Index batch = x.tracer->batch(), whole = batch * x.batch->inner;
  if (step != 1 || first % whole != 0 || count % whole != 0) require_within_sample(x, axis);
  return stretch_of(x, axis, first / batch, count / batch, 1);
}

Value concat(const Values& parts, Index axis) {
  axis = axis_within(axis, parts.front().rank());
  const Dims dims = joined_dims(parts, axis);
  if (std::ranges::all_of(parts, &Value::is_constant)) return joined(parts, axis, dims);
  const Value& leader = leader_of(parts);
  if (parts.size() == 1) return leader;
  Tracer& tracer = tracer_of(parts);
  const auto [first, held] = along(leader, axis);
  std::vector<int> inputs;
  Dims sides = first.sides();
  for (const Value& given : parts) {
    if (given.side(axis) == 0) continue;
    const bool is_alike = given.has_samples && !are_paired(leader, given);
    if (!is_alike) require_within_sample(leader, axis);
    Dims own = leader.view.dims();
    sides[held] = own[axis] = is_alike ? given.view.dims()[axis] : given.side(axis);
    Value part = is_alike ? given : beside(leader, given);
    if (!part.has_samples) part = broadcast(part, own);
    inputs.push_back(place(part, first.order, sides).layer);
    if (!part.has_samples && tracer.is_free(first.layer, held)) tracer.build_size_in();
  }
  const int layer = inputs.size() > 1 ? tracer.add("concat", inputs, {{"axis", held}}) : inputs[0];
  return first.result(layer, axis, tracer.sides(layer)[held]);
}

Value gather(const Value& x, const Value& indices, Index axis) {
  axis = axis_within(axis, x.rank());
  Dims dims = x.dims();
  const Dims inner = indices.dims();
  dims.insert(dims.erase(dims.begin() + axis), inner.begin(), inner.end());
  const bool is_literal = x.layer >= 0 && x.tracer->is_literal();
  if (is_literal && (x.is_batch(axis) || (x.has_samples && indices.has_samples)))
    return gather(with_whole_batch(x), indices, axis);
  if (indices.is_constant() && !(is_literal && x.tracer->may_be_batch(x.layer, x.side(axis))))
    return reshape(at_places(x, axis, places_in(x, axis, indices)), dims);
  require_within_sample(x, axis);
  if (!indices.has_samples) return reshape(listed(x, axis, reshape(indices, {-1})), dims);
  if (x.has_samples && x.tracer->batch() > 1) refuse("it pairs the samples of a batch");
  const Value rows = looked_up(reshape(move_axis(x, axis, 0), {x.side(axis), -1}), indices);
  if (axis == 0) return reshape(rows, dims);
  const Index before = size_of(std::span(dims).first(axis));
  return reshape(move_axis(reshape(rows, {size_of(inner), before, -1}), 0, 1), dims);
}

Value pad(const Value& x, const Margins& margins, const std::string& mode, const Value& filling) {
  if (margins.size() != x.rank()) refuse("it needs margins for each axis");
  if (margins == Margins(x.rank())) return x;
  if (mode == "constant" && !is_all(filling, 0))
    return where(pad(less(x, x) + 1, margins), pad(x, margins), filling);
  for (const Index axis : all_axes(x.rank())) {
    if (margins[axis] != Ends{}) require_within_sample(x, axis);
  }
  Margins left = margins;
  Value y = padded_pixels(x, left, mode);
  for (const Index axis : all_axes(x.rank())) {
    if (left[axis] != Ends{}) y = padded_along(y, axis, left[axis], mode);
  }
  return y;
}

}  // namespace covey::tracing
