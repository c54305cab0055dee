// Layers that normalise or rescale.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

/// Covey's always scale and shift, so by constants where Keras's do not.
ImportedParameter given_or(const LayerCall& call, const std::string& role, int x, float if_absent) {
  if (call.has(role)) return call.take(role);
  if (call.shape(x).channels() > kMaxLength) refuse("it has too many channels");
  const auto channels = static_cast<std::size_t>(call.shape(x).channels());
  return {.array = {{channels}, std::vector(channels, if_absent)},
          .use = ImportedParameter::Use::constant};
}

Result norm(const LayerCall& call, ImportedLayer layer) {
  layer.attributes["epsilon"] = call["epsilon"].number(1e-3);
  return {call.along(call.axes(call["axis"]), [&](int x) {
    layer.inputs = {x};
    layer.parameters["weight"] = given_or(call, "gamma", x, 1);
    layer.parameters["bias"] = given_or(call, "beta", x, 0);
    return call.add(layer);
  })};
}

/// Keras's momentum is the share that is kept, and its running variance is the biased one.
Result batch_norm(const LayerCall& call) {
  ImportedLayer layer{.type = "batch_norm"};
  layer.attributes = {{"momentum", 1 - call["momentum"].number(0.99)}, {"correction", Index{0}}};
  if (call.mode.is_inference) layer.attributes["running"] = true;
  layer.parameters["running_mean"] = call.take("moving_mean");
  layer.parameters["running_var"] = call.take("moving_variance");
  return norm(call, std::move(layer));
}

Result layer_norm(const LayerCall& call) { return norm(call, {.type = "layer_norm"}); }

Result group_norm(const LayerCall& call) {
  const Index channels = call.shape()[static_cast<int>(call.axes(call["axis"]).front())];
  const Index groups = call["groups"].integer();
  return norm(call,
              {.type = "group_norm", .attributes = {{"groups", groups == -1 ? channels : groups}}});
}

Result rescaling(const LayerCall& call) {
  const int y = call.step("multiply", {call.input(), call.fitted(call.constant(call["scale"]))});
  if (!call["offset"].is_set()) return {y};
  return {call.step("add", {y, call.fitted(call.constant(call["offset"]))})};
}

/// As the layer was told it, or else as `adapt` found it.
std::vector<double> moment(const LayerCall& call, const std::string& role) {
  if (!call.has(role)) return call[role].numbers();
  const std::vector<float>& values = call.array(role).values;
  return {values.begin(), values.end()};
}

int standardized(const LayerCall& call, int x) {
  constexpr double kLeastDeviation = 1e-7;
  const auto by_channel = [&](const std::vector<double>& values) {
    return call.constant(values, Shape{std::ssize(values)});
  };
  std::vector<double> deviations = moment(call, "variance");
  for (double& each : deviations) each = std::max(kLeastDeviation, std::sqrt(each));
  const int mean = by_channel(moment(call, "mean")), deviation = by_channel(deviations);
  if (call["invert"].is_set())
    return call.step("add", {call.step("multiply", {x, deviation}), mean});
  return call.step("divide", {call.step("subtract", {x, mean}), deviation});
}

Result normalization(const LayerCall& call) {
  if (!call["axis"].is_set()) return {standardized(call, call.input())};
  return {call.along(call.axes(call["axis"]), [&](int x) { return standardized(call, x); })};
}

}  // namespace

std::vector<Rule> normalization_rules() {
  using enum Rule::Takes;
  return {{"BatchNormalization", aligned, batch_norm},
          {"LayerNormalization", aligned, layer_norm},
          {"GroupNormalization", aligned, group_norm},
          {"Rescaling", aligned, rescaling},
          {"Normalization", aligned, normalization}};
}

}  // namespace covey::keras
