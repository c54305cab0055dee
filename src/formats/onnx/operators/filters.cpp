// Convolutions, and products with weights.
#include <fmt/ranges.h>
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

/// What both kinds of convolution have, but for their padding and their input.
struct Filters {
  Dims dims, reach;
  ImportedLayer layer;
};

Filters read_filters(Site& site, const Placed& image, const std::string& type) {
  const Dims dims = site.dims(1), dilations = window_lengths(site, "dilations", image);
  if (dims.size() != image.dims.size() + 1) refuse("its filters of {} do not suit its input", dims);
  const Dims kernel(dims.begin() + 2, dims.end());
  Filters filters{dims, kernel, {.type = type}};
  for (std::size_t i = 0; i < kernel.size(); ++i)
    filters.reach[i] = (kernel[i] - 1) * dilations[i] + 1;
  filters.layer.attributes = {
      {"kernel", kernel},
      {"stride", window_lengths(site, "strides", image)},
      {"dilation", dilations},
      {"groups", std::clamp<Index>(site.integer("group", 1), 0, kMaxLength)}};
  filters.layer.parameters["weight"] = site.inventory.take(site.value(1), Slot::filters);
  // A bias that the model does not have may be exported as zeros.
  if (site.has(2) &&
      (site.inventory.is_trained(site.value(2), Slot::filters) || !is_all(site.value(2), 0))) {
    filters.layer.parameters["bias"] = site.inventory.take(site.value(2), Slot::filters);
  } else {
    filters.layer.attributes["bias"] = false;
  }
  return filters;
}

Activation convolution(Site& site) {
  Placed image = window_input(site);
  auto [dims, reach, layer] = read_filters(site, image, "conv");
  layer.attributes["filters"] = dims[0];
  layer.attributes["padding"] =
      window_padding(site, image, reach, [&](int pad) { return !site.layers.is_forbidden(pad); });
  layer.inputs = {image.layer};
  return site.layers.image_result(image, site.layers.add(std::move(layer)));
}

/// Where the size of the output is given, or is that of the input times the stride.
std::vector<ImportedLayer::Ends> padding_for_size(const Site& site, const Placed& image,
                                                  const Dims& reach, const Dims& extra) {
  const Dims strides = window_lengths(site, "strides", image),
             given = site.integers("output_shape", {});
  std::vector<ImportedLayer::Ends> ends;
  for (std::size_t i = 0; i < reach.size(); ++i) {
    const Index side = image.dims[i + 1];
    const Index wanted =
        given.size() < reach.size() ? side * strides[i] : given[given.size() - reach.size() + i];
    const Index spare = (side - 1) * strides[i] + extra[i] + reach[i] - wanted;
    const Index before = site.text("auto_pad", "") == "SAME_UPPER" ? spare / 2 : spare - spare / 2;
    ends.push_back({before, spare - before});
  }
  return ends;
}

Activation transposed_convolution(Site& site) {
  Placed image = window_input(site);
  auto [dims, reach, layer] = read_filters(site, image, "conv_transpose");
  const Dims extra = site.integers("output_padding", Dims(reach.size()));
  if (extra.size() != reach.size()) refuse("it needs an output_padding for each spatial axis");
  const bool has_size =
      site.attribute("output_shape") != nullptr || site.text("auto_pad", "").starts_with("SAME");
  layer.attributes["padding"] = has_size
                                    ? padding_for_size(site, image, reach, extra)
                                    : window_padding(site, image, reach, [](int) { return false; });
  layer.attributes["output_padding"] = extra;
  layer.attributes["filters"] = dims[1] * std::get<Index>(layer.attributes["groups"]);
  layer.inputs = {image.layer};
  return site.layers.image_result(image, site.layers.add(std::move(layer)));
}

/// The node's second input as (outputs, inputs).
Value matrix_of(Site& site, bool is_so_already) {
  if (site.is<Activation>(1)) refuse("it multiplies two activations, as attention does");
  if (site.dims(1).size() != 2) refuse("its weights of {} are no matrix", site.dims(1));
  if (is_so_already) return site.value(1);
  if (const auto* weight = std::get_if<Weight>(&site.value(1))) {
    if (const auto view = weight->view.transposed({1, 0})) return weight->seen_as(*view);
  }
  const Constant numbers = site.constant(1);
  return viewed(numbers, View(numbers.dims).transposed({1, 0}).value());
}

/// On more than a vector, it is a convolution of single pixels.
Activation product(Site& site, const Value& matrix) {
  const Activation& x = site.activation(0);
  const Index last = sample_axis(-1, x), outputs = site.dims(matrix).front();
  const Placed rows = site.layers.as_rows(x, {last});
  const bool is_dense = x.rank() == 1;
  ImportedLayer layer{.type = is_dense ? "dense" : "conv",
                      .inputs = {rows.layer},
                      .attributes = {{is_dense ? "units" : "filters", outputs}, {"bias", false}},
                      .parameters = {{"weight", site.inventory.take(matrix, Slot::filters)}}};
  if (!is_dense) layer.attributes["kernel"] = Index{1};
  return rows.result(site.layers.add(std::move(layer)), last, outputs);
}

Activation general_product(Site& site) {
  if (site.integer("transA", 0) != 0) refuse("it works across the samples of a batch");
  Activation y = scaled(site, product(site, matrix_of(site, site.integer("transB", 0) != 0)),
                        site.real("alpha", 1));
  const double beta = site.real("beta", 1);
  if (!site.has(2) || beta == 0) return y;
  return scaled(site, combined(site, Operator::plus, scaled(site, y, 1 / beta), site.value(2)),
                beta);
}

}  // namespace

Rules filter_rules() {
  return {{"Conv", giving(convolution)},
          {"ConvTranspose", giving(transposed_convolution)},
          {"Gemm", giving(general_product)},
          {"MatMul", giving([](Site& site) { return product(site, matrix_of(site, false)); })}};
}

}  // namespace covey::from_onnx
