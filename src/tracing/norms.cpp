// Norms. Where Covey's layers do not fit, as on weights, they are spelled out.
#include <algorithm>

#include "base/error.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"

namespace covey::tracing {
namespace {

bool is_plain(const Affine& affine) {
  return (!affine.weight || is_all(*affine.weight, 1)) && (!affine.bias || is_all(*affine.bias, 0));
}

/// Whether a layer with so many channels can have the weight and the bias as its own.
bool fits_layer(const Affine& affine, const Tracer& tracer, Index channels) {
  return std::ranges::all_of(std::array{affine.weight, affine.bias}, [&](const Optional& part) {
    return !part || (size_of(part->dims()) == channels && tracer.can_take(*part));
  });
}

void give(ImportedLayer& layer, const Affine& affine, Tracer& tracer, Index channels) {
  layer.parameters["weight"] = tracer.take(affine.weight.value_or(expanded(1, {channels})));
  layer.parameters["bias"] = tracer.take(affine.bias.value_or(expanded(0, {channels})));
}

/// A vector, to go with axis 1 of x.
Value by_channel(const Value& vector, const Value& x) {
  Dims dims(x.rank() - 1, 1);
  dims.front() = -1;
  return reshape(vector, dims);
}

Value scaled_by_channel(const Value& x, const Affine& affine) {
  return x * by_channel(affine.weight.value_or(1), x) + by_channel(affine.bias.value_or(0), x);
}

/// The layer `norm` on the rows, and whether that has applied `affine`.
std::pair<Value, bool> normed(const Placed& rows, ImportedLayer norm, const Affine& affine) {
  Tracer& tracer = *rows.x.tracer;
  const Dims sides = rows.sides();
  const Index channels = sides.empty() ? 1 : sides.back();
  const bool is_own = !is_plain(affine) && fits_layer(affine, tracer, channels);
  norm.inputs = {rows.layer};
  if (is_own) give(norm, affine, tracer, channels);
  if (!is_own) norm.attributes["affine"] = false;
  return {rows.result(tracer.add(std::move(norm))), is_own};
}

/// Whether x is an image that was reshaped to a row for each group of channels, as PyTorch's
/// exporters write a group norm.
bool has_row_for_each_group(const Value& x) {
  const Dims held = x.tracer->sides(x.layer);
  if (held.size() < 2 || held.size() > 4 || held.back() % x.side(1) != 0) return false;
  return held.back() > x.side(1) &&
         x.view.runs() == View({held.back(), size_of(held) / held.back()}, {1, 0}).runs();
}

}  // namespace

Value standardize(const Value& x, const Dims& axes, double epsilon) {
  const Value centred = x - reduce(Reduction::mean, x, axes, true);
  return centred /
         activate("sqrt", reduce(Reduction::mean, centred * centred, axes, true) + epsilon);
}

Value batch_norm(const Value& x, const Affine& affine, const Value& mean, const Value& variance,
                 Attributes attributes) {
  if (!x.has_samples)
    refuse("it works on weights or constants, where Covey takes only the samples");
  require_within_sample(x, axis_within(1, x.rank()));
  Tracer& tracer = *x.tracer;
  if (!tracer.can_take(mean) || !tracer.can_take(variance)) refuse("its statistics are computed");
  const Placed rows = as_rows(x, {1});
  ImportedLayer layer{
      .type = "batch_norm", .inputs = {rows.layer}, .attributes = std::move(attributes)};
  const bool is_own = fits_layer(affine, tracer, x.side(1));
  give(layer, is_own ? affine : Affine{}, tracer, x.side(1));
  layer.parameters["running_mean"] = tracer.take(mean);
  layer.parameters["running_var"] = tracer.take(variance);
  const Value y = rows.result(tracer.add(std::move(layer)));
  return is_own ? y : scaled_by_channel(y, affine);
}

Value group_norm(const Value& x, Index groups, const Affine& affine, double epsilon) {
  if (groups < 1 || x.side(1) % groups != 0)
    refuse("its {} groups do not fit its channels", groups);
  if (!x.is_batch(0) || x.view.dims().front() != 1) {
    const Value sets = standardize(reshape(x, {x.side(0), groups, -1}), {2}, epsilon);
    return scaled_by_channel(reshape(sets, x.dims()), affine);
  }
  ImportedLayer norm{.type = "group_norm",
                     .attributes = {{"epsilon", epsilon}, {"groups", groups}}};
  if (groups == x.side(1) && has_row_for_each_group(x)) {
    norm.inputs = {x.layer};
    norm.attributes["affine"] = false;
    return scaled_by_channel(in_place_of(x, x.tracer->add(norm), x.view), affine);
  }
  if (groups == x.side(1)) norm = {.type = "instance_norm", .attributes = {{"epsilon", epsilon}}};
  const auto [y, is_done] = normed(as_rows(x, {1}), norm, affine);
  return is_done ? y : scaled_by_channel(y, affine);
}

Value layer_norm(const Value& x, Index first, const Affine& affine, double epsilon) {
  const Dims axes = without(all_axes(x.rank()), all_axes(axis_within(first, x.rank())));
  const bool has_layer = x.has_samples && !(x.batch && has(axes, x.batch->axis));
  const auto [y, is_done] =
      has_layer ? normed(as_rows(x, axes),
                         {.type = "layer_norm", .attributes = {{"epsilon", epsilon}}}, affine)
                : std::pair(standardize(x, axes, epsilon), false);
  return is_done ? y : y * affine.weight.value_or(1) + affine.bias.value_or(0);
}

}  // namespace covey::tracing
