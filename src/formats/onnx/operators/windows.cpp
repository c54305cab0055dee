// What convolutions, pools and resampling share.
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

using Ends = std::vector<ImportedLayer::Ends>;

Ends own_padding(const Site& site, const Placed& image, const Dims& reach) {
  const std::size_t axes = reach.size();
  const Dims pads = site.integers("pads", Dims(2 * axes)),
             strides = window_lengths(site, "strides", image);
  if (pads.size() != 2 * axes) refuse("it needs two pads for each spatial axis");
  const std::string automatic = site.text("auto_pad", "NOTSET");
  Ends ends;
  for (std::size_t i = 0; i < axes; ++i) {
    const Index side = image.dims[i + 1];
    const Index missing =
        std::max<Index>(0, (divide_up(side, strides[i]) - 1) * strides[i] + reach[i] - side);
    const Index before = automatic == "SAME_LOWER" ? missing - missing / 2 : missing / 2;
    ends.push_back(automatic.starts_with("SAME") ? ImportedLayer::Ends{before, missing - before}
                                                 : ImportedLayer::Ends{pads[i], pads[axes + i]});
  }
  return ends;
}

}  // namespace

Placed window_input(Site& site) {
  const Activation& x = site.activation(0);
  if (x.rank() < 2) refuse("its input has no spatial axes");
  return site.layers.as_image(x, channels_last(x.rank()));
}

Dims window_lengths(const Site& site, const std::string& name, const Placed& image) {
  Dims lengths = site.integers(name, Dims(image.dims.size() - 1, 1));
  const auto is_sound = [](Index length) { return length >= 1 && length <= kMaxLength; };
  if (lengths.size() != image.dims.size() - 1 || !std::ranges::all_of(lengths, is_sound))
    refuse("its {} must be a positive number for each spatial axis", name);
  return lengths;
}

ImportedLayer::Value window_padding(Site& site, Placed& image, const Dims& reach,
                                    const std::function<bool(int)>& may_absorb) {
  Ends ends = own_padding(site, image, reach);
  const ImportedLayer* pad = site.layers.find(image.layer);
  if (pad == nullptr || pad->type != "pad" || pad->attributes.contains("mode") ||
      !may_absorb(image.layer)) {
    if (site.text("auto_pad", "") == "SAME_UPPER") return std::string("same");  // at any size
    return ends;
  }
  for (std::size_t i = 0;
       const auto [before, after] : std::get<Ends>(pad->attributes.at("padding"))) {
    ends[i] = {ends[i][0] + before, ends[i][1] + after};
    ++i;
  }
  image.layer = pad->inputs.front();
  return ends;
}

Placed as_image_along(Layers& layers, const Activation& x, const Dims& axes) {
  Dims order = layers.order_of(x);
  const auto is_spared = [&](Index axis) { return std::ranges::count(axes, axis) == 0; };
  const auto channels = std::find_if(order.rbegin(), order.rend(), is_spared);
  if (channels == order.rend() || order.size() < 2)
    refuse("it leaves no axis alone to be the channels");
  std::rotate(order.rbegin(), channels, channels + 1);
  return layers.as_image(x, order);
}

}  // namespace covey::from_onnx
