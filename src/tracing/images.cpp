// Convolutions, pools and resizing.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "tracing/constant.hpp"
#include "tracing/filters.hpp"

namespace covey::tracing {
namespace {

/// With its channels last. If the first axis holds more than the batch, each sample has several
/// images, and that axis is one more spatial one.
Placed as_image(const Value& x) {
  if (!x.has_samples)
    refuse("it works on weights or constants, where Covey takes only the samples");
  if (x.rank() < 3) refuse("its input has no spatial axes");
  if (x.batch) require_within_sample(x, x.batch->axis == 0 ? 1 : x.batch->axis);
  Dims order = without(own_axes(x), {1});
  order.push_back(1);
  if (order.size() > 4) refuse("it works on more than three spatial axes");
  return place(x, order);
}

/// Has the windows leave the further axis of several images alone.
void widen(Attributes& attributes, const Placed& image) {
  if (!has(image.order, 0)) return;
  for (auto& [name, value] : attributes) {
    if (const auto* one = std::get_if<Index>(&value); one != nullptr && name != "groups")
      value = Dims(image.x.rank() - 2, *one);
    const bool is_margin = name.ends_with("padding");
    if (auto* lengths = std::get_if<Dims>(&value))
      lengths->insert(lengths->begin(), is_margin ? 0 : 1);
    if (auto* margins = std::get_if<Margins>(&value)) margins->emplace(margins->begin());
  }
}

/// A convolution pads with zeros at no cost, so it bypasses a layer that does.
void absorb_padding(const Tracer& tracer, ImportedLayer& layer) {
  const ImportedLayer* pad = tracer.find(layer.inputs.front());
  if (pad == nullptr || pad->type != "pad" || pad->attributes.size() != 1) return;
  const auto* more = std::get_if<Margins>(&pad->attributes.at("padding"));
  if (more == nullptr) return;
  auto* own = std::get_if<Margins>(
      &layer.attributes.emplace("padding", Margins(more->size())).first->second);
  if (own == nullptr || own->size() != more->size()) return;
  for (std::size_t i = 0; i < own->size(); ++i)
    (*own)[i] = {(*own)[i][0] + (*more)[i][0], (*own)[i][1] + (*more)[i][1]};
  layer.inputs = pad->inputs;
}

Value filtered(const std::string& type, const Value& x, const Value& weight, const Optional& bias,
               Attributes attributes) {
  const Placed image = as_image(x);
  Dims dims = weight.dims();
  if (dims.size() != x.rank()) refuse("its filters of {} do not suit its input", dims);
  attributes["kernel"] = Dims(dims.begin() + 2, dims.end());
  widen(attributes, image);
  const Index groups = attributes.contains("groups") ? std::get<Index>(attributes["groups"]) : 1;
  attributes["filters"] = type == "conv" ? dims[0] : size_of(Dims{dims[1], groups});
  ImportedLayer layer{.type = type, .inputs = {image.layer}, .attributes = std::move(attributes)};
  if (type == "conv") absorb_padding(*x.tracer, layer);
  if (has(image.order, 0)) dims.insert(dims.begin() + 2, 1);
  return image.resized(add_filters(layer, reshape(weight, dims), bias));
}

/// x as an image whose channels are none of the axes that `changes` holds for.
template <class Changes>
Placed as_image_along(const Value& x, Changes changes) {
  if (!x.has_samples)
    refuse("it works on weights or constants, where Covey takes only the samples");
  if (x.batch && changes(x.batch->axis)) refuse("it works across the samples of a batch");
  Dims order = order_of(x);
  const auto channels = std::find_if_not(order.rbegin(), order.rend(), changes);
  if (channels == order.rend()) refuse("it leaves no axis alone to be the channels");
  if (order.size() > 4) refuse("it works on more than three spatial axes");
  std::rotate(order.rbegin(), channels, channels + 1);
  return place(x, order);
}

/// Those of an image's spatial axes, in its order.
template <class Item>
std::vector<Item> along_pixels(const std::vector<Item>& items, const Placed& image) {
  std::vector<Item> picked;
  for (const Index axis : image.order) picked.push_back(items[axis]);
  picked.pop_back();
  return picked;
}

/// The layer whose spatial sides these are, if they were taken from one.
std::optional<int> measured(const Tracer& tracer, const std::vector<Number>& sides) {
  const int layer = sides.front().layer;
  if (layer < 0 || tracer.sides(layer).size() != sides.size() + 1) return std::nullopt;
  for (int axis = 0; const Number& side : sides) {
    if (side.layer != layer || side.side != axis++) return std::nullopt;
  }
  return layer;
}

}  // namespace

Value convolution(const Value& x, const Value& weight, const Optional& bias,
                  Attributes attributes) {
  return filtered("conv", x, weight, bias, std::move(attributes));
}

Value transposed_convolution(const Value& x, const Value& weight, const Optional& bias,
                             Attributes attributes) {
  return filtered("conv_transpose", x, weight, bias, std::move(attributes));
}

Value pool(const std::string& type, const Value& x, Attributes attributes) {
  const Placed image = as_image(x);
  widen(attributes, image);
  return image.resized(x.tracer->add(type, {image.layer}, attributes));
}

Value resize(const Value& x, const std::vector<double>& scales, Attributes attributes) {
  if (scales.size() != x.rank()) refuse("it needs a scale for each axis");
  if (scales == std::vector(x.rank(), 1.0)) return x;
  const Placed image = as_image_along(x, [&](Index axis) { return scales[axis] != 1; });
  attributes["scale"] = along_pixels(scales, image);
  return image.resized(x.tracer->add("resize", {image.layer}, attributes));
}

Value resize_to(const Value& x, const Value& sizes, Attributes attributes) {
  if (!sizes.is_constant() || sizes.numbers->size() != x.rank())
    refuse("it needs a size for each axis");
  Tracer& tracer = *x.tracer;
  Dims dims;
  for (const Number& side : *sizes.numbers) dims.push_back(whole_number(side.value));
  const bool follows = x.layer >= 0 && tracer.follows_size(x.layer);
  if (dims == x.dims()) {
    if (follows) tracer.build_size_in(x.layer);
    return x;
  }
  const Placed image = as_image_along(x, [&](Index axis) { return dims[axis] != x.side(axis); });
  ImportedLayer layer{
      .type = "resize", .inputs = {image.layer}, .attributes = std::move(attributes)};
  layer.like = measured(tracer, along_pixels(*sizes.numbers, image));
  if (layer.like) return image.resized(tracer.add(layer));
  layer.attributes["size"] = along_pixels(dims, image);
  return image.resized(tracer.build_size_in(tracer.add(layer)));
}

Value warp(const Value& x, const Value& coefficients, Attributes attributes) {
  const Placed image = as_image(x);
  const int map = x.tracer->holding(coefficients, {size_of(coefficients.view.dims())});
  return image.result(x.tracer->add("warp", {image.layer, map}, std::move(attributes)));
}

}  // namespace covey::tracing
