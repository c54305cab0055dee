// Convolutions, products, pools and resizing.
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

/// What convolutions and pools have, with a number for each spatial axis.
struct Window {
  Window(const Site& given, const Dims& lengths) : site(given), sides(site.seen(0).dims()) {
    if (sides.size() < 3) refuse("its input has no spatial axes");
    sides.erase(sides.begin(), sides.begin() + 2);
    kernel = positive("kernel_shape", lengths);
    strides = positive("strides", Dims(sides.size(), 1));
    dilations = positive("dilations", Dims(sides.size(), 1));
  }

  Dims positive(const std::string& name, const Dims& fallback) const {
    Dims lengths = site.integers(name, fallback);
    const auto is_sound = [](Index length) { return length >= 1 && length <= kMaxLength; };
    if (lengths.size() != sides.size() || !std::ranges::all_of(lengths, is_sound))
      refuse("its {} must be a positive number for each spatial axis", name);
    return lengths;
  }

  Index reach(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  std::string automatic() const { return site.text("auto_pad", "NOTSET"); }

  /// Shared out between the two ends of each axis.
  Margins halves(const std::function<Index(std::size_t)>& total) const {
    Margins margins;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const Index before = automatic() == "SAME_UPPER" ? total(i) / 2 : total(i) - total(i) / 2;
      margins.push_back({before, total(i) - before});
    }
    return margins;
  }

  Margins pads() const {
    const Dims given = site.integers("pads", Dims(2 * sides.size()));
    if (given.size() != 2 * sides.size()) refuse("it needs two pads for each spatial axis");
    Margins margins;
    for (std::size_t i = 0; i < sides.size(); ++i)
      margins.push_back({given[i], given[sides.size() + i]});
    return margins;
  }

  ImportedLayer::Value padding() const {
    if (!automatic().starts_with("SAME")) return pads();
    if (automatic() == "SAME_UPPER" && site.seen(0).view.dims()[0] == 1) return std::string("same");
    if (std::ranges::max(strides) > 1) site.whole.tracer.build_size_in();
    return halves([&](std::size_t i) {
      return std::max<Index>(
          0, (divide_up(sides[i], strides[i]) - 1) * strides[i] + reach(i) - sides[i]);
    });
  }

  const Site& site;
  Dims sides, kernel, strides, dilations;
};

Window window_of_filters(const Site& site) {
  const Dims dims = site.seen(1).dims();
  return {site, Dims(dims.begin() + std::min<Index>(2, std::ssize(dims)), dims.end())};
}

/// Its third input, or else what the next node adds to each of `outputs` along an axis that has
/// `after` more behind it. Many converters write the bias so.
Optional bias_of(Site& site, Index outputs, std::size_t after) {
  if (site.has(2)) return site.value(2, Slot::filters);
  const Value* next = site.addend;
  if (next == nullptr || next->rank() > site.seen(0).rank() || size_of(next->dims()) != outputs ||
      (outputs > 1 && (next->rank() <= after || next->dims()[next->rank() - 1 - after] != outputs)))
    return std::nullopt;
  site.addend = nullptr;
  const bool is_plain = next->rank() == 0;
  return reshape(site.whole.inventory.use(*next, is_plain ? Slot::operand : Slot::filters),
                 {outputs});
}

Attributes attributes_of_filters(const Window& window) {
  return {{"stride", window.strides},
          {"dilation", window.dilations},
          {"groups", std::clamp<Index>(window.site.integer("group", 1), 0, kMaxLength)}};
}

Value conv(Site& site) {
  const Window window = window_of_filters(site);
  Attributes attributes = attributes_of_filters(window);
  attributes["padding"] = window.padding();
  const Value weight = site.value(1, Slot::filters);
  return convolution(site.value(0), weight, bias_of(site, weight.side(0), window.sides.size()),
                     attributes);
}

Value conv_transpose(Site& site) {
  const Window window = window_of_filters(site);
  const std::size_t axes = window.sides.size();
  const Dims extra = site.integers("output_padding", Dims(axes)),
             size = site.integers("output_shape", {});
  if (extra.size() != axes) refuse("it needs an output_padding for each spatial axis");
  const auto spare = [&](std::size_t i) {
    const Index most = window.sides[i] * window.strides[i];
    return most - window.strides[i] + extra[i] + window.reach(i) -
           (size.size() < axes ? most : size[size.size() - axes + i]);
  };
  if (!size.empty()) site.whole.tracer.build_size_in();
  const bool has_size = !size.empty() || window.automatic().starts_with("SAME");
  Attributes attributes = attributes_of_filters(window);
  attributes["padding"] = has_size ? window.halves(spare) : window.pads();
  attributes["output_padding"] = extra;
  const Value weight = site.value(1, Slot::filters);
  const Index outputs = size_of(Dims{weight.side(1), std::get<Index>(attributes["groups"])});
  return transposed_convolution(site.value(0), weight, bias_of(site, outputs, axes), attributes);
}

Value matrix(const Site& site, std::size_t input, bool is_transposed) {
  const Value given = site.value(input, Slot::filters);
  return is_transposed ? transpose(given, {1, 0}) : given;
}

Value product(Site& site) {
  const Value x = matrix(site, 0, false), y = matrix(site, 1, false);
  if (y.rank() != 2) return matmul(x, y);
  return linear(x, transpose(y, {1, 0}), bias_of(site, y.side(1), 0));
}

Value general_product(Site& site) {
  const Value x = matrix(site, 0, site.integer("transA", 0) != 0);
  const Value weight = matrix(site, 1, site.integer("transB", 0) == 0);
  const double alpha = site.real("alpha", 1), beta = site.real("beta", 1);
  if (alpha == 1 && beta == 1) return linear(x, weight, bias_of(site, weight.side(0), 0));
  const Value y = linear(x, weight) * alpha;
  return site.has(2) && beta != 0 ? y + site.value(2, Slot::filters) * beta : y;
}

Value einstein_sum(Site& site) {
  Values operands;
  while (operands.size() < site.input_count())
    operands.push_back(matrix(site, operands.size(), false));
  return einsum(site.text("equation", ""), operands);
}

Value pooled(const Site& site, const std::string& type) {
  const Window window(site, {});
  if (std::ranges::max(window.dilations) > 1) refuse("its windows are dilated");
  Attributes attributes{
      {"kernel", window.kernel}, {"stride", window.strides}, {"padding", window.padding()}};
  if (site.integer("ceil_mode", 0) != 0) attributes["round_up"] = true;
  if (type == "avg_pool" && site.integer("count_include_pad", 0) == 0)
    attributes["count_padding"] = false;
  return pool(type, site.value(0), attributes);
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

/// Replaces the items of the node's `axes`, or all.
template <class Item>
std::vector<Item> for_axes(const Site& site, std::vector<Item> all,
                           const std::vector<Item>& given) {
  const Dims axes = site.integers("axes", all_axes(all.size()));
  if (axes.size() != given.size()) refuse("it needs numbers for each of its axes");
  for (std::size_t i = 0; i < axes.size(); ++i) all[axis_within(axes[i], all.size())] = given[i];
  return all;
}

/// ONNX puts the last corner at a fraction of a pixel. PyTorch and Covey round the size first.
void require_whole_corners(const Site& site, const std::vector<double>& scales) {
  if (site.text("coordinate_transformation_mode", "") != "align_corners" ||
      site.whole.inventory.is_from_pytorch())
    return;
  for (Index axis = 0; const double scale : scales) {
    const double side = scale * static_cast<double>(site.seen(0).side(axis++));
    if (side != std::floor(side)) refuse("it aligns the corners of a size that is no whole number");
  }
}

Value resized(Site& site) {
  const Value x = site.value(0);
  if (site.has(3)) {
    const std::vector<Number> sizes =
        for_axes(site, *shape_of(x).numbers, *site.constant(3).numbers);
    return resize_to(x, constant(x.tracer, {std::ssize(sizes)}, sizes), resize_attributes(site));
  }
  const Attribute* listed = site.attribute("scales");
  const std::vector<double> scales =
      listed != nullptr ? std::vector<double>(listed->reals.begin(), listed->reals.end())
                        : site.numbers(site.has(2) ? 2 : 1);
  const std::vector<double> all = for_axes(site, std::vector(x.rank(), 1.0), scales);
  require_whole_corners(site, all);
  return resize(x, all, resize_attributes(site));
}

}  // namespace

Rules window_rules() {
  return {{"Conv", conv},
          {"ConvTranspose", conv_transpose},
          {"MatMul", product},
          {"Gemm", general_product},
          {"Einsum", einstein_sum},
          {"MaxPool", [](Site& site) { return pooled(site, "max_pool"); }},
          {"AveragePool", [](Site& site) { return pooled(site, "avg_pool"); }},
          {"Resize", resized},
          {"Upsample", resized}};
}

}  // namespace covey::from_onnx
