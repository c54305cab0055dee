// Norms, and the softmax.
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

bool is_plain(const Site& site, std::size_t input, double number) {
  return !site.has(input) || (!site.inventory.is_trained(site.value(input), Slot::norm) &&
                              is_all(site.value(input), number));
}

bool is_affine(const Site& site) { return !is_plain(site, 1, 1) || !is_plain(site, 2, 0); }

/// With the node's epsilon, and its scale and bias unless those do nothing and may be left out.
ImportedLayer norm_layer(Site& site, const std::string& type, int input) {
  ImportedLayer layer{
      .type = type, .inputs = {input}, .attributes = {{"epsilon", site.real("epsilon", 1e-5)}}};
  if (type != "batch_norm" && !is_affine(site)) {
    layer.attributes["affine"] = false;
    return layer;
  }
  layer.parameters["weight"] = site.inventory.take(site.value(1), Slot::norm);
  layer.parameters["bias"] = site.has(2) ? site.inventory.take(site.value(2), Slot::norm)
                                         : filled(site.layers.shape(input).channels(), 0);
  return layer;
}

Placed by_channel(Site& site) {
  const Activation& x = site.activation(0);
  return site.layers.as_rows(x, {sample_axis(1, x)});
}

/// The axes of a sample from the file's `first` on.
Dims axes_from(Index first, const Activation& x) {
  const Dims all = all_axes(x.rank());
  return {all.begin() + sample_axis(first, x), all.end()};
}

// Whichever mode it was exported in, it takes the statistics of the batch while it is trained.
Activation batch_norm(Site& site) {
  const Placed rows = by_channel(site);
  ImportedLayer layer = norm_layer(site, "batch_norm", rows.layer);
  layer.attributes["momentum"] = std::round(1e9 * (1 - site.real("momentum", 0.9))) / 1e9;
  if (site.inventory.is_frozen(site.value(3))) layer.attributes["running"] = true;
  layer.parameters["running_mean"] = site.inventory.take(site.value(3), Slot::statistic);
  layer.parameters["running_var"] = site.inventory.take(site.value(4), Slot::statistic);
  return rows.result(site.layers.add(std::move(layer)));
}

int group_norm(Site& site, int input, Index groups) {
  ImportedLayer layer = norm_layer(site, "group_norm", input);
  layer.attributes["groups"] = groups;
  return site.layers.add(std::move(layer));
}

// PyTorch writes a group norm as this, on an image that it has reshaped to a row for each group.
Activation instance_norm(Site& site) {
  const Activation& x = site.activation(0);
  const Shape held = site.layers.shape(x.layer);
  const Index groups = x.dims()[sample_axis(1, x)];
  const View image(dims_of(held.channels_first()), channels_last(held.rank()));
  if (!is_affine(site) && held.channels() % groups == 0 && x.view.runs() == image.runs())
    return {group_norm(site, x.layer, groups), x.view};
  const Placed rows = by_channel(site);
  return rows.result(site.layers.add(norm_layer(site, "instance_norm", rows.layer)));
}

Activation group_normalization(Site& site) {
  const Placed rows = by_channel(site);
  return rows.result(group_norm(site, rows.layer, site.integer("num_groups", 1)));
}

Activation layer_norm(Site& site) {
  const Activation& x = site.activation(0);
  const Placed rows = site.layers.as_rows(x, axes_from(site.integer("axis", -1), x));
  return rows.result(site.layers.add(norm_layer(site, "layer_norm", rows.layer)));
}

Activation softmax(Site& site) {
  constexpr Index kFirstWithOneAxis = 13;
  const Activation& x = site.activation(0);
  const Placed rows = site.layers.as_rows(x, site.whole.operator_set >= kFirstWithOneAxis
                                                 ? Dims{sample_axis(site.integer("axis", -1), x)}
                                                 : axes_from(site.integer("axis", 1), x));
  return rows.result(site.layers.add("softmax", {rows.layer}));
}

Activation log_softmax(Site& site) {
  Activation y = softmax(site);
  site.layers.forbid_reading(y.layer, "it comes after a LogSoftmax, which may only end a model");
  return y;
}

}  // namespace

Rules norm_rules() {
  return {{"BatchNormalization", giving(batch_norm)},
          {"InstanceNormalization", giving(instance_norm)},
          {"GroupNormalization", giving(group_normalization)},
          {"LayerNormalization", giving(layer_norm)},
          {"Softmax", giving(softmax)},
          {"LogSoftmax", giving(log_softmax)}};
}

}  // namespace covey::from_onnx
