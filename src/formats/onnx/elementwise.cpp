#include "formats/onnx/elementwise.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/known_function.hpp"
#include "graph/activation_kinds.hpp"

namespace covey::from_onnx {
namespace {

int add_step(Layers& layers, ImportedLayer step) {
  const int layer = layers.add(std::move(step));
  const std::optional<ImportedLayer> known = as_known_function(layers, layer);
  return known ? layers.add(*known) : layer;
}

ImportedLayer affine(const Layers& layers, int input, Operator how, ImportedParameter operand) {
  const Index channels = layers.shape(input).channels();
  ImportedLayer layer{
      .type = "affine",
      .inputs = {input},
      .parameters = {{"weight", filled(channels, 1)}, {"bias", filled(channels, 0)}}};
  layer.parameters[how == Operator::times ? "weight" : "bias"] = std::move(operand);
  return layer;
}

/// Whether x's layer has weights but no bias, and nothing else would notice if it got one.
bool takes_bias(const Layers& layers, const Activation& x) {
  const ImportedLayer* layer = layers.find(x.layer);
  if (x.is_shared || layers.is_measured(x.layer) || layer == nullptr ||
      !layer->parameters.contains("weight"))
    return false;
  const auto bias = layer->parameters.find("bias");
  if (bias == layer->parameters.end()) return true;
  const std::vector<float>& values = bias->second.array.values;
  return bias->second.use == ImportedParameter::Use::constant &&
         std::ranges::count(values, 0) == std::ssize(values);
}

int with_bias(Layers& layers, int index, ImportedParameter bias) {
  ImportedLayer layer = layers.builder().take_back(index);
  layer.attributes.erase("bias");
  layer.parameters["bias"] = std::move(bias);
  return layers.add(std::move(layer));
}

/// Scaling the input down, or shifting it far, is what a model does that expects bytes.
void note_rescaling(Site& site, Operator how, const Constant& operand) {
  constexpr double kFar = 16;
  const auto is_drastic = [&](double number) {
    return how == Operator::plus ? std::abs(number) > kFar : std::abs(number) < 1 / (2 * kFar);
  };
  if (!site.inventory.has_parameters() && std::ranges::all_of(operand.values, is_drastic))
    site.whole.takes_raw_pixels = true;
}

/// The axes of x along which an operand of these dims varies.
Dims varying_axes(const Activation& x, Dims dims) {
  if (dims.size() > x.rank() + 1) refuse("it adds axes before that of the batch");
  dims.insert(dims.begin(), x.rank() + 1 - dims.size(), 1);
  if (dims.front() != 1) refuse("it has a constant for each sample of a batch");
  Dims axes = all_axes(x.rank());
  std::erase_if(axes, [&](Index axis) { return dims[axis + 1] == 1; });
  return axes;
}

Activation with_array(Site& site, Operator how, Activation x, const Value& operand) {
  Layers& layers = site.layers;
  const Dims own = site.dims(operand), axes = varying_axes(x, own);
  const Dims both = broadcast_dims(site.dims(x), own);
  x = expanded(site, x, {both.begin() + 1, both.end()});
  const Placed rows = layers.as_rows(x, axes);
  ImportedParameter parameter = site.inventory.take(operand, Slot::operand);
  if (how == Operator::plus && rows.layer == x.layer && takes_bias(layers, x))
    return rows.result(with_bias(layers, x.layer, std::move(parameter)));
  return rows.result(layers.add(affine(layers, rows.layer, how, std::move(parameter))));
}

/// A single number is the bias of filters with one output, however it looks.
bool is_sole_bias(const Site& site, Operator how, const Activation& x, const Value& operand) {
  return how == Operator::plus && site.layers.shape(x.layer).channels() == 1 &&
         takes_bias(site.layers, x) && site.inventory.is_trained(operand, Slot::filters);
}

/// Its factor goes to the activation, so that the weight can be trained as it is.
Activation with_weight(Site& site, Operator how, const Activation& x, Weight weight) {
  const double factor = std::exchange(weight.factor, 1);
  return scaled(
      site, with_array(site, how, how == Operator::plus ? scaled(site, x, 1 / factor) : x, weight),
      factor);
}

Activation with_numbers(Site& site, Operator how, const Activation& x, const Value& operand) {
  if (const auto* weight = std::get_if<Weight>(&operand);
      weight != nullptr &&
      site.inventory.is_trained(Weight{weight->name, weight->array, weight->view}, Slot::operand))
    return with_weight(site, how, x, *weight);
  const Constant numbers = site.inventory.constant(operand);
  if (numbers.values.empty()) refuse("it has an empty operand");
  if (numbers.values.size() == 1 && is_sole_bias(site, how, x, operand))
    return {with_bias(site.layers, x.layer, site.inventory.take(operand, Slot::filters)), x.view};
  note_rescaling(site, how, numbers);
  const double first = numbers.values.front();
  const bool is_scalar = is_all(numbers, first) && numbers.source.empty() &&
                         broadcast_dims(site.dims(x), numbers.dims) == site.dims(x);
  if (!is_scalar) return with_array(site, how, x, numbers);
  return how == Operator::times ? scaled(site, x, first) : shifted(site, x, first);
}

/// The numbers that x is compared with, as an activation. It says nothing of the pixels' scale.
Activation as_bound(Site& site, const Activation& x, Value numbers) {
  constexpr double kFarthest = 1e38;
  if (!site.inventory.is_trained(numbers, Slot::operand)) {
    numbers = combined({site.inventory.constant(numbers)},
                       [&](auto of) { return std::clamp(of[0], -kFarthest, kFarthest); });
  }
  const bool takes_raw_pixels = site.whole.takes_raw_pixels;
  const Activation bound = with_numbers(site, Operator::plus, scaled(site, x, 0), numbers);
  site.whole.takes_raw_pixels = takes_raw_pixels;
  return bound;
}

int expanded(Layers& layers, const Placed& image, const Dims& dims) {
  if (image.dims == dims) return image.layer;
  Dims has = permuted(image.dims, image.order), wanted = permuted(dims, image.order);
  const int layer =
      has.back() == wanted.back() ? image.layer : mixed(layers, image.layer, wanted.back(), 1);
  has.pop_back();
  wanted.pop_back();
  return has == wanted ? layer : layers.resized(layer, wanted, {});
}

Activation with_activation(Site& site, Operator how, Activation x, Activation y) {
  Layers& layers = site.layers;
  constexpr std::array kTypes{"add", "multiply", "maximum", "minimum"};
  const std::string type = kTypes[static_cast<int>(how)];
  if (x.rank() != y.rank()) refuse("it works across the samples of a batch");
  if (x.dims() == y.dims() && x.view.runs() == y.view.runs() &&
      layers.shape(x.layer) == layers.shape(y.layer))
    return {add_step(layers, {.type = type, .inputs = {x.layer, y.layer}}), x.view};

  if (size_of(x.dims()) < size_of(y.dims())) std::swap(x, y);
  const Dims dims = broadcast_dims(x.dims(), y.dims()), order = layers.order_of(x);
  const bool is_gate = how == Operator::times && !order.empty() && dims == x.dims() &&
                       y.dims()[order.back()] == dims[order.back()] &&
                       size_of(y.dims()) == dims[order.back()];
  const int first = expanded(layers, layers.as_image(x, order), dims);
  const int second = is_gate ? layers.as_rows(y, {order.back()}).layer
                             : expanded(layers, layers.as_image(y, order), dims);
  return {layers.add(type, {first, second}), View(dims, order)};
}

}  // namespace

Activation applied(Site& site, const Activation& x, Function function, double slope) {
  const auto kind =
      std::ranges::find(kActivationKinds, std::optional(function), &ActivationKind::function);
  ImportedLayer layer{.type = "activation",
                      .inputs = {x.layer},
                      .attributes = {{"activation", std::string(kind->name)}}};
  if (function == Function::leaky_relu) layer.attributes["slope"] = slope;
  return {add_step(site.layers, layer), x.view};
}

Activation scaled(Site& site, const Activation& x, double factor) {
  if (factor == 1) return x;
  return {add_step(site.layers,
                   {.type = "scale", .inputs = {x.layer}, .attributes = {{"factor", factor}}}),
          x.view};
}

Activation shifted(Site& site, const Activation& x, double offset) {
  if (offset == 0) return x;
  const ImportedParameter bias = filled(site.layers.shape(x.layer).channels(), offset);
  return {add_step(site.layers, affine(site.layers, x.layer, Operator::plus, bias)), x.view};
}

Activation combined(Site& site, Operator how, const Activation& x, const Value& other) {
  if (const auto* y = std::get_if<Activation>(&other)) return with_activation(site, how, x, *y);
  if (how < Operator::larger) return with_numbers(site, how, x, other);
  return with_activation(site, how, x, as_bound(site, x, other));
}

Activation expanded(Site& site, const Activation& x, const Dims& dims) {
  if (x.dims() == dims) return x;
  if (size_of(dims) == 0) refuse("it leaves nothing of the samples");
  const Placed image = site.layers.as_image(x, site.layers.order_of(x));
  return {expanded(site.layers, image, dims), View(dims, image.order)};
}

int mixed(Layers& layers, int layer, Index outputs, double factor) {
  const Shape shape = layers.shape(layer);
  const bool is_flat = shape.rank() == 1;
  ImportedLayer mix{.type = is_flat ? "dense" : "conv",
                    .inputs = {layer},
                    .attributes = {{is_flat ? "units" : "filters", outputs}, {"bias", false}},
                    .parameters = {{"weight", filled(shape.channels() * outputs, factor)}}};
  if (!is_flat) mix.attributes["kernel"] = Index{1};
  return layers.add(mix);
}

}  // namespace covey::from_onnx
