// Dense and convolutional layers, and embeddings.
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

using Ends = ImportedLayer::Ends;

/// Which of a kernel's last two axes comes first in PyTorch, before the other and the spatial ones.
enum class First : std::uint8_t { last, last_but_one };

/// The variable, which must have these spatial sides and then the two `channels`.
ImportedParameter kernel(const LayerCall& call, const std::string& prefix, Dims sides,
                         Ends channels, First first = First::last) {
  const std::string role = call.has("kernel") ? "kernel" : prefix + "_kernel";
  ImportedParameter parameter = call.take(role, prefix);
  const Index axes = std::ssize(sides);
  sides.insert(sides.end(), channels.begin(), channels.end());
  if (!std::ranges::equal(sides, parameter.array.dims, std::cmp_equal<Index, std::size_t>))
    refuse("its {} is {}, where {} is needed", role, parameter.array.dims, sides);
  parameter.axes = first == First::last ? std::vector{axes + 1, axes} : std::vector{axes, axes + 1};
  for (Index axis = 0; axis < axes; ++axis) parameter.axes.push_back(axis);
  return parameter;
}

/// Adds the bias and the activation. New weights are drawn as Keras does by default.
Result finished(const LayerCall& call, ImportedLayer last, const Value& x) {
  last.attributes["init"] = std::string("glorot");
  last.attributes["bias"] = call.has("bias");
  if (call.has("bias")) last.parameters["bias"] = call.take("bias");
  const Attributes function = as_attributes(call);
  last.attributes.insert(function.begin(), function.end());
  const Value y = call.add(std::move(last), {x});
  return function.empty() ? activated(call, y) : y;
}

Index reach_of(const LayerCall& call, int axis) {
  return (call.lengths("kernel_size")[axis] - 1) * call.lengths("dilation_rate")[axis] + 1;
}

ImportedLayer sliding(const LayerCall& call, const std::string& type, Index count) {
  ImportedLayer layer{.type = type,
                      .attributes = {{"filters", count},
                                     {"kernel", call.lengths("kernel_size")},
                                     {"stride", call.lengths("strides")},
                                     {"dilation", call.lengths("dilation_rate")},
                                     {"padding", call["padding"].text("valid")}}};
  if (call["padding"].text("") == "causal")
    layer.attributes["padding"] = std::vector{Ends{reach_of(call, 0) - 1, 0}};
  return layer;
}

/// On a series or an image, it works on each pixel.
Result dense(const LayerCall& call) {
  ImportedLayer layer{.type = "dense"};
  const Index units = call["units"].integer();
  layer.attributes = {{"units", units}};
  if (call.input().rank() > 2) {
    layer.type = "conv";
    layer.attributes = {{"filters", units}, {"kernel", Index{1}}};
  }
  layer.parameters["weight"] = kernel(call, "kernel", {}, {call.channels(), units});
  return finished(call, std::move(layer), call.input());
}

Result convolution(const LayerCall& call) {
  const Index count = call["filters"].integer(),
              groups = std::max<Index>(call["groups"].integer(1), 1);
  ImportedLayer layer = sliding(call, "conv", count);
  layer.attributes["groups"] = groups;
  layer.parameters["weight"] =
      kernel(call, "kernel", call.lengths("kernel_size"), {call.channels() / groups, count});
  return finished(call, std::move(layer), call.input());
}

ImportedLayer depthwise_part(const LayerCall& call) {
  const Index channels = call.channels(), multiplier = call["depth_multiplier"].integer(1);
  ImportedLayer layer = sliding(call, "conv", channels * multiplier);
  layer.attributes["groups"] = channels;
  layer.parameters["weight"] = kernel(call, "depthwise", call.lengths("kernel_size"),
                                      {channels, multiplier}, First::last_but_one);
  return layer;
}

Result depthwise(const LayerCall& call) {
  return finished(call, depthwise_part(call), call.input());
}

Result separable(const LayerCall& call) {
  ImportedLayer first = depthwise_part(call);
  first.name = "depthwise";
  first.attributes.insert({{"bias", false}, {"init", std::string("glorot")}});
  const Value between = call.add(std::move(first), {call.input()});
  const Index count = call["filters"].integer();
  ImportedLayer second{"pointwise", "conv", {}, {{"filters", count}, {"kernel", Index{1}}}};
  second.parameters["weight"] = kernel(call, "pointwise", Dims(call.layer.spatial_axes(), 1),
                                       {between.side(call.channel_axis()), count});
  return finished(call, std::move(second), between);
}

/// How much Keras takes off the two ends of the full output. The second may be negative.
Ends trimmed(const LayerCall& call, int axis) {
  const Index reach = reach_of(call, axis), stride = call.lengths("strides")[axis];
  const bool is_given = !call["output_padding"].is_null();
  const Index extra = is_given ? call.lengths("output_padding")[axis] : 0;
  if (call["padding"].text("valid") == "valid")
    return {0, is_given ? -extra : std::min<Index>(0, reach - stride)};
  const Index total = is_given ? reach - reach % 2 - extra : reach - stride;
  const Index before = std::max<Index>(0, total / 2);
  return {before, total - before};
}

Result transposed(const LayerCall& call) {
  const Index count = call["filters"].integer();
  ImportedLayer layer = sliding(call, "conv_transpose", count);
  std::vector<Ends> padding;
  Dims extra;
  for (int axis = 0; axis < call.layer.spatial_axes(); ++axis) {
    const auto [before, after] = trimmed(call, axis);
    padding.push_back({before, std::max<Index>(after, 0)});
    extra.push_back(std::max<Index>(-after, 0));
  }
  layer.attributes["padding"] = padding;
  layer.attributes["output_padding"] = extra;
  layer.parameters["weight"] =
      kernel(call, "kernel", call.lengths("kernel_size"), {count, call.channels()});
  return finished(call, std::move(layer), call.input());
}

Result einsum_dense(const LayerCall& call) {
  const Value y =
      tracing::einsum(call["equation"].text(), {call.input(), call.parameter("kernel")});
  return activated(call, call.has("bias") ? y + call.parameter("bias", 0) : y);
}

Value embedding(const LayerCall& call) {
  return call.step("gather", {call.parameter("embeddings"), call.input()});
}

}  // namespace

std::vector<Rule> filter_rules() {
  using enum Rule::Takes;
  return {{"Dense", literal, dense},
          {"EinsumDense", literal, einsum_dense},
          {"Embedding", literal, embedding},
          {"Conv", images, convolution},
          {"DepthwiseConv", images, depthwise},
          {"SeparableConv", images, separable},
          {"ConvTranspose", images, transposed}};
}

}  // namespace covey::keras
