// Padding and resizing.
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

using Ends = ImportedLayer::Ends;

/// An item for each axis of a sample, from those `given` for the node's `axes`, or for all.
template <class Item>
std::vector<Item> for_each_axis(const std::vector<Item>& given, const std::optional<Dims>& axes,
                                std::vector<Item> unchanged) {
  const Dims named = axes.value_or(all_axes(unchanged.size()));
  if (named.size() != given.size()) refuse("it needs numbers for each of its axes");
  const Item of_batch = unchanged.front();
  for (std::size_t i = 0; i < named.size(); ++i)
    unchanged[axis_within(named[i], unchanged.size())] = given[i];
  if (unchanged.front() != of_batch) refuse("it works across the samples of a batch");
  return {unchanged.begin() + 1, unchanged.end()};
}

template <class Item>
Dims axes_that_differ(const std::vector<Item>& items, const std::vector<Item>& unchanged) {
  Dims axes = all_axes(items.size());
  std::erase_if(axes, [&](Index axis) { return items[axis] == unchanged[axis]; });
  return axes;
}

/// Those of an image's spatial axes, in its order.
template <class Item>
std::vector<Item> along_pixels(const std::vector<Item>& items, const Placed& image) {
  std::vector<Item> picked;
  for (const Index axis : image.order) picked.push_back(items[axis]);
  picked.pop_back();
  return picked;
}

std::vector<Ends> read_pads(const Site& site) {
  const Dims pads = site.list("pads", 1).value_or(Dims{});
  std::vector<Ends> given(pads.size() / 2);
  for (std::size_t i = 0; i < given.size(); ++i) given[i] = {pads[i], pads[given.size() + i]};
  return for_each_axis(given, site.list("axes", 3), std::vector<Ends>(site.dims(0).size()));
}

Activation with_more_channels(Layers& layers, const Activation& x, Index axis, const Ends& ends) {
  const Placed rows = layers.as_rows(x, {axis});
  const Index count = ends[0] + x.dims()[axis] + ends[1];
  return rows.result(layers.add("slice", {rows.layer}, {{"first", -ends[0]}, {"channels", count}}),
                     axis, count);
}

/// A negative padding crops.
Activation with_more_pixels(Layers& layers, const Activation& x, const std::vector<Ends>& pads,
                            const std::string& mode) {
  const Dims axes = axes_that_differ(pads, std::vector<Ends>(pads.size()));
  if (axes.empty()) return x;
  const Placed image = as_image_along(layers, x, axes);
  std::vector<Ends> padding, cropping;
  for (const auto [before, after] : along_pixels(pads, image)) {
    padding.push_back({std::max<Index>(before, 0), std::max<Index>(after, 0)});
    cropping.push_back({std::max<Index>(-before, 0), std::max<Index>(-after, 0)});
  }
  const bool crops = cropping != std::vector<Ends>(cropping.size());
  const int kept =
      crops ? layers.add("crop", {image.layer}, {{"cropping", cropping}}) : image.layer;
  Attributes attributes{{"padding", padding}};
  if (mode != "constant") attributes["mode"] = mode;
  return layers.image_result(image, layers.add("pad", {kept}, attributes));
}

Activation pad(Site& site) {
  constexpr double kBottomless = -1e30;
  const Activation& x = site.activation(0);
  std::vector<Ends> pads = read_pads(site);
  if (pads == std::vector<Ends>(pads.size())) return x;
  const std::string mode = site.text("mode", "constant");
  const double filling = mode != "constant" ? 0
                         : site.has(2)      ? site.number(2)
                                            : site.real("value", 0);
  if (filling < kBottomless) {
    Activation y = with_more_pixels(site.layers, x, pads, mode);
    site.layers.forbid_reading(y.layer,
                               "it reads a padding of minus infinity, which only MaxPool may");
    return y;
  }
  Activation y = shifted(site, x, -filling);
  const Index channels = site.layers.order_of(y).back();
  if (mode == "constant" && pads[channels] != Ends{})
    y = with_more_channels(site.layers, y, channels, std::exchange(pads[channels], {}));
  return shifted(site, with_more_pixels(site.layers, y, pads, mode), filling);
}

// Until operator set 11, places were counted from the corner and rounded down.
Attributes resize_attributes(const Site& site) {
  const bool is_old = site.whole.operator_set < 11;
  const std::string mode = site.text("mode", "nearest");
  if (mode == "cubic" || site.integer("antialias", 0) != 0) refuse("it is cubic, or has antialias");
  if (site.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    refuse("it keeps the aspect ratio");
  return {{"mode", mode == "bilinear" ? "linear" : mode},
          {"coordinates",
           site.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel")},
          {"rounding", site.text("nearest_mode", is_old ? "floor" : "round_prefer_floor")}};
}

Activation resize_to_size(Site& site) {
  const Activation& x = site.activation(0);
  const Dims sizes =
      for_each_axis(whole_numbers(site.constant(3)), site.list("axes", 4), site.dims(0));
  if (sizes == x.dims()) return x;
  const Placed image = as_image_along(site.layers, x, axes_that_differ(sizes, x.dims()));
  return site.layers.image_result(
      image, site.layers.resized(image.layer, along_pixels(sizes, image), resize_attributes(site)));
}

Activation resize(Site& site) {
  if (site.has(3)) return resize_to_size(site);
  const Activation& x = site.activation(0);
  const Attribute* listed = site.attribute("scales");
  const std::vector<double> given =
      listed != nullptr ? std::vector<double>(listed->reals.begin(), listed->reals.end())
                        : site.constant(site.has(2) ? 2 : 1).values;
  const std::vector<double> scales =
      for_each_axis(given, site.list("axes", 4), std::vector(x.rank() + 1, 1.0));
  const Dims axes = axes_that_differ(scales, std::vector(x.rank(), 1.0));
  if (axes.empty()) return x;
  const Placed image = as_image_along(site.layers, x, axes);
  Attributes attributes = resize_attributes(site);
  attributes["scale"] = along_pixels(scales, image);
  return site.layers.image_result(image, site.layers.add("resize", {image.layer}, attributes));
}

}  // namespace

Rules resampling_rules() {
  return {{"Pad", giving(pad)}, {"Resize", giving(resize)}, {"Upsample", giving(resize)}};
}

}  // namespace covey::from_onnx
