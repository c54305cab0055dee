// Layers that pool, move or reshape. Keras and Covey keep a sample's values in the same order.
#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

Value only(const LayerCall& call, const std::string& type, Attributes attributes = {}) {
  return call.add({.type = type, .attributes = std::move(attributes)}, {call.input()});
}

Attributes window_of(const LayerCall& call) {
  return {{"kernel", call.lengths("pool_size")},
          {"stride", call.lengths(call["strides"].is_null() ? "pool_size" : "strides")},
          {"padding", call["padding"].text("valid")}};
}

Value max_pool(const LayerCall& call) { return only(call, "max_pool", window_of(call)); }

Value average_pool(const LayerCall& call) {
  Attributes window = window_of(call);
  window["count_padding"] = false;
  return only(call, "avg_pool", window);
}

Value global_pool(const LayerCall& call) {
  const bool is_max = call.layer.family() == "GlobalMaxPooling";
  const Value pooled = only(call, is_max ? "global_max_pool" : "global_avg_pool");
  return call["keepdims"].is_set() ? pooled : call.reshaped(pooled, {-1});
}

Value pad_or_crop(const LayerCall& call) {
  const bool pads = call.layer.family() == "ZeroPadding";
  const std::string key = pads ? "padding" : "cropping";
  return only(call, pads ? "pad" : "crop", {{key, margins_in(call[key])}});
}

Value upsample(const LayerCall& call) {
  const std::string mode = call["interpolation"].text("nearest");
  if (mode != "nearest" && mode != "bilinear")
    refuse("its interpolation is neither nearest nor bilinear");
  return only(call, "upsample",
              {{"scale", call.lengths("size")},
               {"mode", std::string(mode == "nearest" ? "nearest" : "linear")}});
}

Value resize(const LayerCall& call) {
  if (call["interpolation"].text("bilinear") != "bilinear")
    refuse("its interpolation is not bilinear");
  return only(call, "resize",
              {{"size", Dims{call["height"].integer(), call["width"].integer()}},
               {"mode", std::string("linear")}});
}

Value flatten(const LayerCall& call) { return call.reshaped(call.input(), {-1}); }

Value reshape(const LayerCall& call) {
  return call.reshaped(call.input(), call["target_shape"].integers());
}

Value permute(const LayerCall& call) {
  Dims order = call["dims"].integers();
  order.insert(order.begin(), 0);
  return transpose(call.input(), order);
}

Value repeat(const LayerCall& call) {
  return call.step("broadcast", {call.reshaped(call.input(), {1, -1})},
                   {{"shape", Dims{call["n"].integer(), call.channels()}}});
}

}  // namespace

tracing::Margins margins_in(const Config& pairs) {
  const Dims numbers = pairs.integers();
  if (numbers.size() % 2 != 0) refuse("{} must have two numbers for each axis", pairs.key());
  tracing::Margins margins;
  for (std::size_t i = 0; i < numbers.size(); i += 2)
    margins.push_back({numbers[i], numbers[i + 1]});
  return margins;
}

std::vector<Rule> spatial_rules() {
  using enum Rule::Takes;
  return {{"MaxPooling", images, max_pool},
          {"AveragePooling", images, average_pool},
          {"GlobalMaxPooling", images, global_pool},
          {"GlobalAveragePooling", images, global_pool},
          {"ZeroPadding", images, pad_or_crop},
          {"Cropping", images, pad_or_crop},
          {"UpSampling", images, upsample},
          {"Resizing", images, resize},
          {"Flatten", images, flatten},
          {"Reshape", literal, reshape},
          {"Permute", literal, permute},
          {"RepeatVector", literal, repeat}};
}

}  // namespace covey::keras
