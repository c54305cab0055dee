// Pools, and the reductions that are pools too.
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

enum class Reduction : std::uint8_t { mean, sum, largest };

Activation pool(Site& site, const std::string& type) {
  Placed image = window_input(site);
  const Dims kernel = window_lengths(site, "kernel_shape", image);
  if (std::ranges::max(window_lengths(site, "dilations", image)) > 1)
    refuse("its windows are dilated");
  const auto is_bottomless = [&](int pad) {
    return type == "max_pool" && site.layers.is_forbidden(pad);
  };
  Attributes attributes{{"kernel", kernel},
                        {"stride", window_lengths(site, "strides", image)},
                        {"padding", window_padding(site, image, kernel, is_bottomless)}};
  if (site.integer("ceil_mode", 0) != 0) attributes["round_up"] = true;
  if (type == "avg_pool" && site.integer("count_include_pad", 0) == 0)
    attributes["count_padding"] = false;
  return site.layers.image_result(image, site.layers.add(type, {image.layer}, attributes));
}

Activation over_all_pixels(Site& site, Reduction how, const Activation& x, Index channels) {
  constexpr std::array kTypes{"global_avg_pool", "global_sum_pool", "global_max_pool"};
  Placed rows = site.layers.as_rows(x, {channels});
  rows.dims.assign(x.rank(), 1);
  return rows.result(site.layers.add(kTypes[static_cast<int>(how)], {rows.layer}), channels,
                     x.dims()[channels]);
}

Activation over_some_pixels(Site& site, Reduction how, const Activation& x, const Dims& axes) {
  const Placed image = as_image_along(site.layers, x, axes);
  Dims kernel(x.rank(), 1);
  for (const Index axis : axes) kernel[axis] = x.dims()[axis];
  kernel = permuted(kernel, image.order);
  kernel.pop_back();
  const int layer = site.layers.add(how == Reduction::largest ? "max_pool" : "avg_pool",
                                    {image.layer}, {{"kernel", kernel}});
  return scaled(site, site.layers.image_result(image, layer),
                how == Reduction::sum ? static_cast<double>(size_of(kernel)) : 1);
}

Activation over_channels(Site& site, Reduction how, const Activation& x, Index axis) {
  Layers& layers = site.layers;
  const Placed rows = layers.as_rows(x, {axis});
  const Index count = x.dims()[axis];
  if (how != Reduction::largest) {
    const double factor = how == Reduction::sum ? 1 : 1 / static_cast<double>(count);
    return rows.result(mixed(layers, rows.layer, 1, factor), axis, 1);
  }
  const int lines = layers.add("rearrange", {rows.layer}, {{"shape", Dims{-1, count, 1}}});
  return rows.result(layers.add("max_pool", {lines}, {{"kernel", Dims{1, count}}}), axis, 1);
}

/// It keeps the reduced axes, as sides of 1.
Activation reduced(Site& site, Reduction how, Activation x, Dims axes) {
  if (axes.empty()) return x;
  const Index channels = site.layers.order_of(x).back();
  const bool has_channels = std::erase(axes, channels) > 0;
  if (!axes.empty()) {
    x = axes.size() + 1 == x.rank() ? over_all_pixels(site, how, x, channels)
                                    : over_some_pixels(site, how, x, axes);
  }
  return has_channels ? over_channels(site, how, x, channels) : x;
}

Rule global_pool(Reduction how) {
  return giving([how](Site& site) {
    window_input(site);
    return over_all_pixels(site, how, site.activation(0), 0);
  });
}

using Step = std::function<Activation(Site&, const Activation&)>;

Activation unchanged(Site& /*site*/, const Activation& x) { return x; }
Activation negated(Site& site, const Activation& x) { return scaled(site, x, -1); }
Activation squared(Site& site, const Activation& x) {
  return combined(site, Operator::times, x, x);
}
Activation rooted(Site& site, const Activation& x) { return applied(site, x, Function::sqrt); }

Rule reduction(Reduction how, const Step& before = unchanged, const Step& after = unchanged) {
  return giving([=](Site& site) {
    const Activation& x = site.activation(0);
    const Dims axes = sample_axes(site.list("axes", 1).value_or(Dims{}), x);
    if (axes.empty() && site.integer("noop_with_empty_axes", 0) == 0)
      refuse("it works across the samples of a batch");
    Activation y = after(site, reduced(site, how, before(site, x), axes));
    Dims kept = all_axes(x.rank());
    std::erase_if(kept, [&](Index axis) { return std::ranges::count(axes, axis) > 0; });
    if (site.integer("keepdims", 1) == 0) y.view = y.view.reshaped(permuted(y.dims(), kept));
    return y;
  });
}

}  // namespace

Rules pool_rules() {
  return {{"MaxPool", giving([](Site& site) { return pool(site, "max_pool"); })},
          {"AveragePool", giving([](Site& site) { return pool(site, "avg_pool"); })},
          {"GlobalAveragePool", global_pool(Reduction::mean)},
          {"GlobalMaxPool", global_pool(Reduction::largest)},
          {"ReduceMean", reduction(Reduction::mean)},
          {"ReduceSum", reduction(Reduction::sum)},
          {"ReduceMax", reduction(Reduction::largest)},
          {"ReduceMin", reduction(Reduction::largest, negated, negated)},
          {"ReduceSumSquare", reduction(Reduction::sum, squared)},
          {"ReduceL2", reduction(Reduction::sum, squared, rooted)}};
}

}  // namespace covey::from_onnx
