// Activations, as layers and by name.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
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
                                                    {"hard_swish", "hardswish"},
                                                    {"exponential", "exp"}};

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

Result named_function(const LayerCall& call) {
  return activated(call, function(call.input(), "none"));
}

Result relu(const LayerCall& call) {
  const double slope = call["negative_slope"].number(0);
  const Config most = call["max_value"];
  if (slope == 0 && most.number(0) == 6) return {call.add(function(call.input(), "relu6"))};
  const int y = slope != 0 ? leaky_relu(call).layer : call.add(function(call.input(), "relu"));
  return {most.is_null() ? y : call.with("minimum", y, most.number())};
}

/// The input where it is above zero, and `below` elsewhere.
Result rectified(const LayerCall& call, int below) {
  const int is_above = call.step("less", {call.number(0), call.input()});
  return {call.add({.type = "where", .inputs = {is_above, call.input(), below}})};
}

Result prelu(const LayerCall& call) {
  const int alpha = call.fitted(call.parameter("alpha", 0));
  return rectified(call, call.step("multiply", {call.input(), alpha}));
}

/// Along the channels, it may be how the model ends.
Result softmax_along(const LayerCall& call, const Sides& axes, Ending kind) {
  const std::string type(name_of(kind, kEndingNames));
  if (axes == Sides{call.shape().rank() - 1}) return {call.input(), kind};
  if (axes.size() == 1) return {call.step(type, {call.input()}, {{"axis", axes.front()}})};
  return {call.along(axes, [&](int x) { return call.step(type, {x}); })};
}

}  // namespace

Result softmax(const LayerCall& call, Ending kind) {
  if (call["axis"].is_null()) refuse("it works along all axes, so that it would mix samples");
  return softmax_along(call, call.axes(call["axis"]), kind);
}

Result leaky_relu(const LayerCall& call) {
  const double slope = call["negative_slope"].otherwise(call["alpha"]).number();
  return {call.add(function(call.input(), "leaky_relu", {{"slope", slope}}))};
}

Result elu(const LayerCall& call) {
  const double alpha = call["alpha"].number(1);
  if (alpha == 1) return {call.add(function(call.input(), "elu"))};
  return rectified(call, call.scaled(call.function("elu", call.input()), alpha));
}

bool is_known_activation(const Config& activation) {
  const std::string name = function_name(activation);
  if (!name.empty()) return kFunctions.contains(name) || ending_called(name);
  const SavedLayer layer = SavedLayer::read(activation);
  return rule_for(layer) != nullptr && (layer.type == "ReLU" || layer.type == "LeakyReLU" ||
                                        layer.type == "ELU" || layer.type == "Softmax");
}

Result activated(const LayerCall& call, ImportedLayer last) {
  const std::string name = function_name(call["activation"]);
  const auto after = [&](const SavedLayer& layer) {
    return LayerCall{call.translation, layer, call.mode, {}, {call.add(last)}, {}, call.is_turned};
  };
  if (name == "sigmoid") return {call.add(std::move(last)), Ending::sigmoid};
  if (const auto ending = ending_called(name)) {
    const LayerCall next = after(call.layer);
    return softmax_along(next, next.axes({}), *ending);
  }
  if (name.empty()) {
    SavedLayer layer = SavedLayer::read(call["activation"]);
    layer.path = call.layer.path + "/activation";
    return rule_for(layer)->translate(after(layer));
  }
  if (name == "hard_sigmoid" && !call.translation.is_of_keras_3)  // its slope was a fifth
    return {call.function("hardsigmoid", call.scaled(call.add(std::move(last)), 6.0 / 5))};
  last.attributes["activation"] = kFunctions.at(name);
  if (name == "leaky_relu") last.attributes["slope"] = kSlopeOfLeakyRelu;
  return {call.add(std::move(last))};
}

std::vector<Rule> activation_rules() {
  using enum Rule::Takes;
  return {
      {"Activation", aligned, named_function},
      {"ReLU", aligned, relu},
      {"LeakyReLU", aligned, leaky_relu},
      {"ELU", aligned, elu},
      {"PReLU", aligned, prelu},
      {"Softmax", aligned, [](const LayerCall& call) { return softmax(call, Ending::softmax); }},
      {"Identity", aligned, [](const LayerCall& call) { return Result{call.input()}; }}};
}

}  // namespace covey::keras
