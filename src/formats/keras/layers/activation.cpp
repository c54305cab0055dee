// Activations, as layers and by name, and dropout.
#include <algorithm>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

constexpr double kSlopeOfLeakyRelu = 0.2;  // the function's; the layer has its own

/// By Keras's names, Covey's.
const std::map<std::string, std::string> kFunctions{{"linear", "none"},
                                                    {"relu", "relu"},
                                                    {"relu6", "relu6"},
                                                    {"leaky_relu", "leaky_relu"},
                                                    {"elu", "elu"},
                                                    {"selu", "selu"},
                                                    {"gelu", "gelu"},
                                                    {"silu", "silu"},
                                                    {"swish", "silu"},
                                                    {"tanh", "tanh"},
                                                    {"softplus", "softplus"},
                                                    {"mish", "mish"},
                                                    {"hard_sigmoid", "hardsigmoid"},
                                                    {"hard_silu", "hardswish"},
                                                    {"hard_swish", "hardswish"}};

std::optional<Ending> ending_called(const std::string& name) {
  const auto* found = std::ranges::find(kEndingNames, name);
  if (found == kEndingNames.begin() || found == kEndingNames.end()) return std::nullopt;
  return Ending(found - kEndingNames.begin());
}

/// Empty if the activation is a layer.
std::string function_name(const Config& activation) {
  if (!activation.is_table()) return activation.text("linear");
  return activation["class_name"].text() == "function" ? activation["config"].text() : "";
}

ImportedLayer function(int x, const std::string& name, LayerCall::Attributes more = {}) {
  more["activation"] = name;
  return {.type = "activation", .inputs = {x}, .attributes = std::move(more)};
}

Value named_function(const LayerCall& call) {
  return activated(call, function(call.input(), "none"));
}

Value leaky(const LayerCall& call, double slope) {
  return {call.add(function(call.input(), "leaky_relu", {{"slope", slope}}))};
}

Value leaky_relu(const LayerCall& call) {
  return leaky(call, call["negative_slope"].otherwise(call["alpha"]).number());
}

Value relu(const LayerCall& call) {
  const double slope = call["negative_slope"].number(0);
  const bool is_capped = !call["max_value"].is_null();
  if (is_capped && slope != 0) refuse("it has both a max_value and a negative_slope");
  if (slope != 0) return leaky(call, slope);
  if (!is_capped) return {call.add(function(call.input(), "relu"))};
  const double most = call["max_value"].number();
  if (most < 1e-6) refuse("its max_value is {}", most);
  return {
      call.scaled(call.add(function(call.scaled(call.input(), {6 / most}), "relu6")), {most / 6})};
}

Value elu(const LayerCall& call) {
  if (call["alpha"].number(1) != 1) refuse("its alpha is not 1");
  return {call.add(function(call.input(), "elu"))};
}

/// relu(x) + alpha (x - relu(x)), with an alpha for each channel or for each value.
Value prelu(const LayerCall& call) {
  const Shape shape = call.shape();
  const bool is_by_channel =
      std::ssize(call.array("alpha").values) == shape.channels() &&
      std::cmp_equal(call.array("alpha").dims.empty() ? 1 : call.array("alpha").dims.back(),
                     shape.channels());
  const int x = is_by_channel ? call.input() : call.reshaped(call.input(), {-1});
  const int above = call.step("activation", {x}, {{"activation", std::string("relu")}});
  const int below = call.add({.type = "affine",
                              .inputs = {call.step("add", {x, call.scaled(above, {-1})})},
                              .parameters = {{"weight", call.take("alpha", "alpha_regularizer")},
                                             {"bias", constant(call.shape(x).channels(), {0})}}});
  const int sum = call.step("add", {above, below});
  return {is_by_channel ? sum : call.reshaped(sum, {shape.begin(), shape.end()})};
}

Value softmax(const LayerCall& call) {
  call.require_last_axis();
  return {call.input(), Ending::softmax};
}

Value dropped(const LayerCall& call, const std::string& type) {
  if (call.mode.is_inference) return {call.input()};
  return {call.add(
      {.type = type, .inputs = {call.input()}, .attributes = {{"rate", call["rate"].number()}}})};
}

/// A side of 1 in its noise shape drops all along that axis together.
Value dropout(const LayerCall& call) {
  const std::vector<Config> noise = call["noise_shape"].items();
  if (noise.empty()) return dropped(call, "dropout");
  const Shape shape = call.shape();
  if (std::ssize(noise) != shape.rank() + 1 || noise.front().integer(0) == 1)
    refuse("its noise_shape must have a side for each axis, and None for the batch");
  Shape drawn;
  for (int axis = 0; axis < shape.rank(); ++axis)
    drawn.append(noise[axis + 1].integer(shape[axis]));
  if (drawn.size<double>() == 1) return dropped(call, "drop_path");
  if (drawn == Shape{shape.channels()}.widened(shape.rank())) return dropped(call, "drop_channels");
  if (drawn != shape) refuse("its noise_shape drops neither samples, channels nor single values");
  return dropped(call, "dropout");
}

}  // namespace

bool is_known_activation(const Config& activation) {
  const std::string name = function_name(activation);
  if (!name.empty()) return kFunctions.contains(name) || ending_called(name);
  const SavedLayer layer = SavedLayer::read(activation);
  return !layer.is_custom && (layer.type == "ReLU" || layer.type == "LeakyReLU" ||
                              layer.type == "ELU" || layer.type == "Softmax");
}

Value activated(const LayerCall& call, ImportedLayer last) {
  const std::string name = function_name(call["activation"]);
  if (const auto ending = ending_called(name)) return {call.add(std::move(last)), *ending};
  if (name.empty()) {
    SavedLayer layer = SavedLayer::read(call["activation"]);
    layer.path = call.layer.path + "/activation";
    return rule_for(layer)->translate(
        {call.translation, layer, {{call.add(std::move(last))}}, call.mode});
  }
  if (name == "hard_sigmoid" && !call.translation.is_of_keras_3) {  // its slope was a fifth
    const int x = call.scaled(call.add(std::move(last)), {6.0 / 5});
    return {call.step("activation", {x}, {{"activation", kFunctions.at(name)}})};
  }
  last.attributes["activation"] = kFunctions.at(name);
  if (name == "leaky_relu") last.attributes["slope"] = kSlopeOfLeakyRelu;
  return {call.add(std::move(last))};
}

std::vector<Rule> activation_rules() {
  return {{"Activation", named_function},
          {"ReLU", relu},
          {"LeakyReLU", leaky_relu},
          {"ELU", elu},
          {"PReLU", prelu},
          {"Softmax", softmax},
          {"Identity", [](const LayerCall& call) { return Value{call.input()}; }},
          {"Dropout", dropout},
          {"SpatialDropout", [](const LayerCall& call) { return dropped(call, "drop_channels"); }}};
}

}  // namespace covey::keras
