#include "model/layer_types.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

using Defined = LayerType::Defined;

[[noreturn]] void reject(const Definition& d, const std::string& problem) {
  d.table.reject(fmt::format("layer {} {}", d.name, problem));
}

const Toml& required(const Definition& d, std::string_view key) {
  const Toml* value = d.table.find(key);
  if (value == nullptr) reject(d, fmt::format("needs '{}'", key));
  return *value;
}

Extent extent(const Toml& value, Index least) {
  const std::vector<Toml> sides = value.list();
  if (sides.empty() || sides.size() > 2) {
    value.reject(fmt::format("{} must be a number or [height, width]", value.key));
  }
  return {sides.front().integer(least, kMaxLength), sides.back().integer(least, kMaxLength)};
}

Extent extent_or(const Definition& d, std::string_view key, Extent fallback) {
  const Toml* value = d.table.find(key);
  return value != nullptr ? extent(*value, 1) : fallback;
}

bool has_bias(const Definition& d) {
  const Toml* bias = d.table.find("bias");
  return bias == nullptr || bias->boolean();
}

/// Reads the padding into `window`, and returns the shape of the output.
ImageShape slide(const Definition& d, Window& window, Index channels) {
  const ImageShape& in = d.inputs.front();
  const Extent reach{(window.kernel.height - 1) * window.dilation.height + 1,
                     (window.kernel.width - 1) * window.dilation.width + 1};
  Extent both_sides{0, 0};
  const Toml* padding = d.table.find("padding");
  if (padding != nullptr && padding->kind != Toml::Kind::text) {
    const Extent each = extent(*padding, 0);
    both_sides = {2 * each.height, 2 * each.width};
  } else if (padding != nullptr && padding->choice({"valid", "same"}) == 1) {
    const auto missing = [](Index side, Index stride, Index length) {
      return std::max<Index>(0, (divide_up(side, stride) - 1) * stride + length - side);
    };
    both_sides = {missing(in.height, window.stride.height, reach.height),
                  missing(in.width, window.stride.width, reach.width)};
  }
  window.padding = {both_sides.height / 2, both_sides.width / 2};

  const Extent room{in.height + both_sides.height - reach.height,
                    in.width + both_sides.width - reach.width};
  if (room.height < 0 || room.width < 0) {
    reject(d, fmt::format("has a {}x{} window, larger than its {}x{} input; pad it, or use larger "
                          "images or fewer strides",
                          reach.height, reach.width, in.height, in.width));
  }
  return {room.height / window.stride.height + 1, room.width / window.stride.width + 1, channels};
}

Defined conv(const Definition& d) {
  const Index filters = required(d, "filters").integer(1, kMaxLength);
  layer::Conv conv{.window = {.kernel = extent(required(d, "kernel"), 1),
                              .stride = extent_or(d, "stride", {}),
                              .dilation = extent_or(d, "dilation", {})},
                   .bias = has_bias(d)};
  if (const Toml* groups = d.table.find("groups")) conv.groups = groups->integer(1, kMaxLength);
  if (const Index in = d.inputs.front().channels; in % conv.groups + filters % conv.groups != 0) {
    reject(d, fmt::format("has {} groups, which must divide both its {} input channels and its {} "
                          "filters",
                          conv.groups, in, filters));
  }
  const ImageShape shape = slide(d, conv.window, filters);
  return {conv, shape};
}

Defined dense(const Definition& d) {
  const ImageShape& in = d.inputs.front();
  if (in.pixels() > 1) {
    reject(d, fmt::format("gets a {} image; put flatten or global_avg_pool before it",
                          shape_text(in)));
  }
  const layer::Dense dense{has_bias(d), in};
  const Toml& units = required(d, "units");
  if (units.kind != Toml::Kind::text) return {dense, {.channels = units.integer(1, kMaxLength)}};
  units.choice({"classes"});
  if (!d.classes) reject(d, "needs the class count; give --data, or 'classes' under [input]");
  return {dense, {.channels = *d.classes}};
}

Defined batch_norm(const Definition& d) {
  layer::BatchNorm norm;
  if (const Toml* epsilon = d.table.find("epsilon")) norm.epsilon = epsilon->real();
  if (const Toml* momentum = d.table.find("momentum")) norm.momentum = momentum->real();
  if (norm.epsilon <= 0) reject(d, "needs an epsilon above 0");
  if (norm.momentum < 0 || norm.momentum > 1) reject(d, "needs a momentum from 0 to 1");
  return {norm, d.inputs.front()};
}

template <class Pool>
Defined pool(const Definition& d) {
  const Extent kernel = extent(required(d, "kernel"), 1);
  Window window{.kernel = kernel, .stride = extent_or(d, "stride", kernel)};
  const ImageShape shape = slide(d, window, d.inputs.front().channels);
  if (window.padding.height > kernel.height / 2 || window.padding.width > kernel.width / 2) {
    reject(d, "is padded by more than half its kernel");
  }
  return {Pool{window}, shape};
}

Defined global_avg_pool(const Definition& d) {
  const ImageShape& in = d.inputs.front();
  return {layer::AveragePool{{.kernel = {in.height, in.width}}}, {.channels = in.channels}};
}

Defined flatten(const Definition& d) {
  return {layer::Flatten{}, {.channels = d.inputs.front().size()}};
}

Defined add(const Definition& d) {
  for (const ImageShape& in : d.inputs) {
    if (in == d.inputs.front()) continue;
    reject(d, fmt::format("cannot add {} to {}", shape_text(in), shape_text(d.inputs.front())));
  }
  return {layer::Add{}, d.inputs.front()};
}

Defined concat(const Definition& d) {
  ImageShape shape{d.inputs.front().height, d.inputs.front().width, 0};
  for (const ImageShape& in : d.inputs) {
    if (in.height != shape.height || in.width != shape.width) {
      reject(d, fmt::format("cannot join {} to {}: heights and widths must be equal",
                            shape_text(in), shape_text(d.inputs.front())));
    }
    shape.channels += in.channels;
  }
  return {layer::Concat{}, shape};
}

Defined activation(const Definition& d) {
  required(d, "activation");
  return {layer::Identity{}, d.inputs.front()};
}

Defined dropout(const Definition& d) {
  const double rate = required(d, "rate").real();
  if (rate < 0 || rate >= 1) reject(d, "needs a rate of at least 0 and below 1");
  return {layer::Dropout{rate}, d.inputs.front()};
}

}  // namespace

std::span<const LayerType> layer_types() {
  static const std::vector<LayerType> types{
      {"conv",
       {"filters", "kernel", "stride", "padding", "dilation", "groups", "bias", "init",
        "trainable"},
       conv},
      {"dense", {"units", "bias", "init", "trainable"}, dense},
      {"batch_norm", {"epsilon", "momentum", "init", "trainable"}, batch_norm},
      {"max_pool", {"kernel", "stride", "padding"}, pool<layer::MaxPool>},
      {"avg_pool", {"kernel", "stride", "padding"}, pool<layer::AveragePool>},
      {"global_avg_pool", {}, global_avg_pool},
      {"flatten", {}, flatten},
      {"add", {}, add, true},
      {"concat", {}, concat, true},
      {"activation", {}, activation},
      {"dropout", {"rate"}, dropout},
  };
  return types;
}

}  // namespace covey
