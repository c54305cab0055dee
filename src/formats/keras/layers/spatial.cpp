// Layers that pool, move or reshape. Keras and Covey keep a sample's values in the same order.
#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

Result only(const LayerCall& call, const std::string& type, LayerCall::Attributes attributes = {}) {
  return {call.add({.type = type, .inputs = {call.input()}, .attributes = std::move(attributes)})};
}

LayerCall::Attributes window_of(const LayerCall& call) {
  return {{"kernel", call.lengths("pool_size")},
          {"stride", call.lengths(call["strides"].is_null() ? "pool_size" : "strides")},
          {"padding", call["padding"].text("valid")}};
}

Result max_pool(const LayerCall& call) { return only(call, "max_pool", window_of(call)); }

Result average_pool(const LayerCall& call) {
  LayerCall::Attributes window = window_of(call);
  window["count_padding"] = false;
  return only(call, "avg_pool", window);
}

Result global_pool(const LayerCall& call) {
  const bool is_max = call.layer.family() == "GlobalMaxPooling";
  const Result pooled = only(call, is_max ? "global_max_pool" : "global_avg_pool");
  return call["keepdims"].is_set() ? pooled : Result{call.reshaped(pooled.layer, {-1})};
}

std::vector<ImportedLayer::Ends> margins_of(const LayerCall& call, const std::string& key) {
  const std::vector<Index> numbers = call[key].integers();
  const auto axes = static_cast<std::size_t>(call.shape().rank() - 1);
  if (numbers.size() != 2 * axes) refuse("{} must have two numbers for each spatial axis", key);
  std::vector<ImportedLayer::Ends> margins(axes);
  for (std::size_t axis = 0; axis < axes; ++axis)
    margins[axis] = {numbers[2 * axis], numbers[2 * axis + 1]};
  return margins;
}

Result pad(const LayerCall& call) {
  return only(call, "pad", {{"padding", margins_of(call, "padding")}});
}

Result crop(const LayerCall& call) {
  return only(call, "crop", {{"cropping", margins_of(call, "cropping")}});
}

Result upsample(const LayerCall& call) {
  const std::string mode = call["interpolation"].text("nearest");
  if (mode != "nearest" && mode != "bilinear")
    refuse("its interpolation is neither nearest nor bilinear");
  return only(call, "upsample",
              {{"scale", call.lengths("size")},
               {"mode", std::string(mode == "nearest" ? "nearest" : "linear")}});
}

Result resize(const LayerCall& call) {
  if (call["interpolation"].text("bilinear") != "bilinear")
    refuse("its interpolation is not bilinear");
  return only(call, "resize",
              {{"size", Sides{call["height"].integer(), call["width"].integer()}},
               {"mode", std::string("linear")}});
}

Result flatten(const LayerCall& call) {
  return only(call, "rearrange", {{"shape", std::vector{Index{-1}}}});
}

Result reshape(const LayerCall& call) {
  return only(call, "rearrange", {{"shape", call["target_shape"].integers()}});
}

Result permute(const LayerCall& call) {
  Sides order;
  for (const Index axis : call["dims"].integers())
    order.push_back(call.axis(axis, call.shape().rank()));
  return {call.transposed(call.input(), order)};
}

Result repeat(const LayerCall& call) {
  return {call.step("broadcast", {call.widened(call.input(), 2)},
                    {{"shape", Sides{call["n"].integer(), call.shape().channels()}}})};
}

}  // namespace

std::vector<Rule> spatial_rules() {
  using enum Rule::Takes;
  return {{"MaxPooling", images, max_pool},
          {"AveragePooling", images, average_pool},
          {"GlobalMaxPooling", images, global_pool},
          {"GlobalAveragePooling", images, global_pool},
          {"ZeroPadding", images, pad},
          {"Cropping", images, crop},
          {"UpSampling", images, upsample},
          {"Resizing", images, resize},
          {"Flatten", images, flatten},
          {"Reshape", literal, reshape},
          {"Permute", literal, permute},
          {"RepeatVector", literal, repeat}};
}

}  // namespace covey::keras
