#include "tracing/layout.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"

namespace covey::tracing {
namespace {

/// With its outer sides joined, until convolutions and norms take it.
Dims at_most_a_volume(Dims shape) {
  constexpr std::size_t kMostSides = 4;
  while (shape.size() > kMostSides) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
  }
  return shape;
}

/// x, if that is how it lies in its layer.
std::optional<View> lying_in(const Value& x, const Dims& order) {
  const std::optional<View> view = x.view.transposed(completed(order, x.rank()));
  return view && view->is_in_order() ? view : std::nullopt;
}

/// The label of each of `held`, which is another shape for `sides`. Nothing if one mixes labels.
std::optional<Dims> labels_of(const Dims& held, const Dims& sides, const Dims& labels) {
  if (held == sides) return labels;
  std::vector<std::pair<Index, Index>> stretches;  // a label and a size, the last first
  for (Index axis = std::ssize(sides) - 1; axis >= 0; --axis) {
    if (sides[axis] == 1) continue;
    if (stretches.empty() || stretches.back().first != labels[axis])
      stretches.emplace_back(labels[axis], 1);
    stretches.back().second *= sides[axis];
  }
  Dims found;
  for (const Index side : held) {
    found.push_back(side == 1 ? 0 : stretches.back().first);
    if (side == 1) continue;
    if (stretches.back().second % side != 0) return std::nullopt;
    stretches.back().second /= side;
    if (stretches.back().second == 1) stretches.pop_back();
  }
  return found;
}

}  // namespace

Value Placed::result(int next, const Dims& dims) const {
  return in_place_of(x, next, View(dims, completed(order, dims.size())));
}

Value Placed::result(int next, Index axis, Index side) const {
  Dims dims = x.view.dims();
  dims[axis] = side;
  return result(next, dims);
}

Value Placed::resized(int next) const {
  Dims dims = x.view.dims();
  const Dims sides = x.tracer->sides(next);
  for (std::size_t i = 0; i < order.size(); ++i) dims[order[i]] = sides.at(i);
  return result(next, dims);
}

Tracer& tracer_of(const Values& operands) {
  for (const Value& operand : operands) {
    if (operand.tracer != nullptr) return *operand.tracer;
  }
  refuse("it works on plain numbers");
}

Value in_place_of(const Value& x, int layer, const View& view) {
  Value y(x.tracer, view);
  y.layer = layer;
  y.has_samples = x.has_samples;
  if (!y.has_samples) return y;
  if (x.tracer->batch() > 1) {
    y.batch = x.batch;
  } else if (view.rank() > 0 && view.dims().front() == 1) {
    y.batch = BatchPlace{};
  }
  return y;
}

Dims own_axes(const Value& x) {
  const bool is_apart = x.batch && x.view.dims()[x.batch->axis] == 1;
  return without(all_axes(x.rank()), is_apart ? Dims{x.batch->axis} : Dims{});
}

// Sides of 1 leave the order open, so the two usual ones are tried first.
Dims order_of(const Value& x) {
  Dims own = own_axes(x), rotated = own;
  if (x.layer < 0 || own.empty()) return own;
  std::ranges::rotate(rotated, rotated.begin() + 1);
  const Dims held = x.tracer->sides(x.layer);
  for (const bool is_exact : {true, false}) {
    for (const Dims& order : {rotated, own}) {
      const Dims sides = permuted(x.view.dims(), order);
      const bool fits = is_exact ? sides == held : !held.empty() && sides.back() == held.back();
      if (fits && lying_in(x, order)) return order;
    }
  }
  if (const std::optional<Dims> strides = x.view.strides()) {
    const auto outwardness = [&](Index axis) {
      return (*strides)[axis] > 0 ? (*strides)[axis] : std::numeric_limits<Index>::max();
    };
    std::ranges::stable_sort(own, std::greater(), outwardness);
  }
  return own;
}

Dims completed(const Dims& order, std::size_t rank) {
  Dims all = without(all_axes(rank), order);
  all.insert(all.end(), order.begin(), order.end());
  return all;
}

Placed place(const Value& x, const Dims& order, const Dims& wanted) {
  return {x, order, tracer_of({x}).holding(transpose(x, completed(order, x.rank())), wanted)};
}

Placed place(const Value& x, const Dims& order) {
  const Dims sides = permuted(x.view.dims(), order);
  return place(x, order, sides.empty() ? Dims{1} : sides);
}

Placed as_rows(const Value& x, const Dims& channels) {
  Dims order = without(order_of(x), channels);
  const bool is_vector = order.empty();
  Dims wanted = permuted(x.view.dims(), order);
  if (size_of(wanted) == 1) wanted.clear();
  wanted.push_back(size_of(permuted(x.view.dims(), channels)));
  order.insert(order.end(), channels.begin(), channels.end());
  const Dims held = x.layer >= 0 ? x.tracer->sides(x.layer) : Dims{};
  const bool stays = !is_vector && !held.empty() && held.back() == wanted.back();
  return place(x, order, at_most_a_volume(stays ? held : wanted));
}

std::pair<Placed, Dims> labelled(const Value& x, const Dims& labels) {
  const Dims order = order_of(x), sides = permuted(x.view.dims(), order);
  if (x.layer >= 0) {
    const Dims held = x.tracer->sides(x.layer);
    const auto found = lying_in(x, order) || held == sides || order.empty()
                           ? labels_of(held, sides, permuted(labels, order))
                           : std::nullopt;
    // At another size, a free side of 1 would need a label.
    for (Index axis = 0; found && held != sides && axis + 1 < std::ssize(held); ++axis) {
      if (held[axis] == 1 && x.tracer->is_free(x.layer, axis)) x.tracer->build_size_in(x.layer);
    }
    if (found) return {place(x, order, held), *found};
  }
  return {place(x, order), order.empty() ? Dims{0} : permuted(labels, order)};
}

std::pair<Placed, Index> along(const Value& x, Index axis) {
  Dims labels(x.rank()), order = order_of(x);
  labels[axis] = 1;
  if (!has(order, axis)) {
    order.insert(order.begin(), axis);
  } else if (const auto [placed, held] = labelled(x, labels); std::ranges::count(held, 1) == 1) {
    return {placed, std::ranges::find(held, 1) - held.begin()};
  }
  return {place(x, order), std::ranges::find(order, axis) - order.begin()};
}

Value with_rank(const Value& x, std::size_t rank) {
  if (x.rank() >= rank) return x;
  Dims dims = x.dims();
  dims.insert(dims.begin(), rank - dims.size(), 1);
  Value y = reshape(x, dims);
  y.repeated = x.repeated;
  return y;
}

bool are_paired(const Value& x, const Value& y) {
  return x.has_samples && y.has_samples && x.batch != y.batch && x.tracer->batch() > 1;
}

const Value& leader_of(const Values& operands) {
  const auto leader = std::ranges::find_if(operands, &Value::has_samples);
  return leader != operands.end() ? *leader : operands.front();
}

Value beside(const Value& leader, const Value& operand) {
  if (are_paired(leader, operand)) return beside(leader, with_whole_batch(operand));
  if (operand.has_samples || !leader.batch || leader.tracer->batch() == 1) return operand;
  const Index axis = leader.batch->axis;
  Dims dims = operand.dims();
  if (std::exchange(dims[axis], 1) == 1) return operand;
  if (operand.repeated && with_rank(*operand.repeated, dims.size()).side(axis) == 1)
    return broadcast(*operand.repeated, dims);
  if (has_whole_batch(operand, axis)) return shared_out(operand, *leader.batch);
  if (operand.is_constant()) {
    Value first = selected(operand, axis, {0});
    if (std::ranges::equal(*expanded(first, operand.dims()).numbers, *operand.numbers, {},
                           &Number::value, &Number::value))
      return first;
  }
  refuse("it has a constant for each sample of a batch");
}

void require_within_sample(const Value& x, Index axis) {
  if (x.is_batch(axis) && x.tracer->batch() > 1) refuse("it works across the samples of a batch");
}

}  // namespace covey::tracing
