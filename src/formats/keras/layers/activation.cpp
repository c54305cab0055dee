// Activations, as layers and by name.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/keras/layer_call.hpp"
#include "tracing/layout.hpp"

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

Value relu(const LayerCall& call) {
  const bool leaks = call["negative_slope"].is_set();
  const Config most = call["max_value"];
  if (!leaks && most.number(0) == 6) return activate("relu6", call.input());
  const Value y = leaks ? leaky_relu(call) : activate("relu", call.input());
  return most.is_null() ? y : minimum(y, most.number());
}

Value prelu(const LayerCall& call) {
  const Value& x = call.input();
  return where(less(0, x), x, x * call.parameter("alpha", 0));
}

/// Along the channels, it may be how the model ends.
Result softmax_along(const LayerCall& call, const Value& x, const Dims& axes, Ending kind) {
  if (axes == Dims{call.is_turned ? 1 : std::ssize(x.dims()) - 1}) return {x, kind};
  const auto apply = kind == Ending::softmax ? tracing::softmax : tracing::log_softmax;
  if (axes.size() == 1) return apply(x, axes.front());
  const tracing::Placed rows = as_rows(x, axes);
  return rows.result(x.tracer->add(std::string(name_of(kind, kEndingNames)), {rows.layer}));
}

}  // namespace

Result softmax(const LayerCall& call, Ending kind) {
  return softmax_along(call, call.input(), call.axes(), kind);
}

Value leaky_relu(const LayerCall& call) {
  return activate("leaky_relu", call.input(),
                  call["negative_slope"].otherwise(call["alpha"]).number());
}

Value elu(const LayerCall& call) {
  const double alpha = call["alpha"].number(1);
  const Value &x = call.input(), y = activate("elu", x);
  return alpha == 1 ? y : where(less(0, x), x, y * alpha);
}

bool is_known_activation(const Config& activation) {
  const std::string name = function_name(activation);
  if (!name.empty()) return kFunctions.contains(name) || ending_called(name);
  const SavedLayer layer = SavedLayer::read(activation);
  return rule_for(layer) != nullptr && (layer.type == "ReLU" || layer.type == "LeakyReLU" ||
                                        layer.type == "ELU" || layer.type == "Softmax");
}

Attributes as_attributes(const LayerCall& call) {
  const std::string name = function_name(call["activation"]);
  if (!kFunctions.contains(name) || (name == "hard_sigmoid" && !call.translation.is_of_keras_3))
    return {};
  if (name == "leaky_relu") return {{"activation", name}, {"slope", kSlopeOfLeakyRelu}};
  return {{"activation", kFunctions.at(name)}};
}

Result activated(const LayerCall& call, const Value& x) {
  const std::string name = function_name(call["activation"]);
  if (name == "sigmoid") return {x, Ending::sigmoid};
  if (const auto ending = ending_called(name))
    return softmax_along(call, x, {std::ssize(x.dims()) - 1}, *ending);
  if (name.empty()) {
    SavedLayer layer = SavedLayer::read(call["activation"]);
    layer.path = call.layer.path + "/activation";
    return rule_for(layer)->translate(
        {call.translation, layer, call.mode, {}, {x}, {}, call.is_turned});
  }
  const bool is_flatter = name == "hard_sigmoid" && !call.translation.is_of_keras_3;
  return activate(kFunctions.at(name), is_flatter ? x * (6.0 / 5) : x, kSlopeOfLeakyRelu);
}

std::vector<Rule> activation_rules() {
  using enum Rule::Takes;
  return {
      {"Activation", aligned, [](const LayerCall& call) { return activated(call, call.input()); }},
      {"ReLU", aligned, relu},
      {"LeakyReLU", aligned, leaky_relu},
      {"ELU", aligned, elu},
      {"PReLU", aligned, prelu},
      {"Softmax", aligned, [](const LayerCall& call) { return softmax(call, Ending::softmax); }},
      {"Identity", aligned, [](const LayerCall& call) { return call.input(); }}};
}

}  // namespace covey::keras
