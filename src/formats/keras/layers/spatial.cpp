// Layers that pool, move or reshape. Keras and Covey keep a sample's values in the same order.
#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

Value only(const LayerCall& call, const std::string& type, LayerCall::Attributes attributes = {}) {
  return {call.add({.type = type, .inputs = {call.input()}, .attributes = std::move(attributes)})};
}

LayerCall::Attributes window_of(const LayerCall& call) {
  return {{"kernel", call.lengths("pool_size")},
          {"stride", call.lengths(call["strides"].is_null() ? "pool_size" : "strides")},
          {"padding", call["padding"].text("valid")}};
}

Value max_pool(const LayerCall& call) { return only(call, "max_pool", window_of(call)); }

Value average_pool(const LayerCall& call) {
  LayerCall::Attributes window = window_of(call);
  window["count_padding"] = false;
  return only(call, "avg_pool", window);
}

Value global_pool(const LayerCall& call) {
  const bool is_max = call.layer.family() == "GlobalMaxPooling";
  const Value pooled = only(call, is_max ? "global_max_pool" : "global_avg_pool");
  return call["keepdims"].is_set() ? pooled : Value{call.reshaped(pooled.layer, {-1})};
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

Value pad(const LayerCall& call) {
  return only(call, "pad", {{"padding", margins_of(call, "padding")}});
}

Value crop(const LayerCall& call) {
  return only(call, "crop", {{"cropping", margins_of(call, "cropping")}});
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
              {{"size", std::vector{call["height"].integer(), call["width"].integer()}},
               {"mode", std::string("linear")}});
}

Value flatten(const LayerCall& call) {
  return only(call, "rearrange", {{"shape", std::vector{Index{-1}}}});
}

Value reshape(const LayerCall& call) {
  return only(call, "rearrange", {{"shape", call["target_shape"].integers()}});
}

Value permute(const LayerCall& call) {
  const Shape shape = call.shape();
  std::vector<Index> axes, sides;
  for (const Config& given : call["dims"].items()) {
    const int axis = call.axis(given, shape.rank());
    axes.push_back(axis);
    sides.push_back(shape[axis]);
  }
  return only(call, "rearrange", {{"axes", axes}, {"shape", sides}});
}

Value repeat(const LayerCall& call) {
  return {call.step("upsample", {call.reshaped(call.input(), {1, -1})},
                    {{"scale", call["n"].integer()}})};
}

}  // namespace

std::vector<Rule> spatial_rules() {
  return {{"MaxPooling", max_pool},
          {"AveragePooling", average_pool},
          {"GlobalMaxPooling", global_pool},
          {"GlobalAveragePooling", global_pool},
          {"ZeroPadding", pad},
          {"Cropping", crop},
          {"UpSampling", upsample},
          {"Resizing", resize},
          {"Flatten", flatten},
          {"Reshape", reshape},
          {"Permute", permute},
          {"RepeatVector", repeat}};
}

}  // namespace covey::keras
