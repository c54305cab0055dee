// Layers that normalise or rescale.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

/// Covey's always scale and shift, so by constants where Keras's do not.
ImportedLayer norm(const LayerCall& call, const std::string& type) {
  call.require_last_axis();
  const auto parameter = [&](const std::string& role, double if_absent) {
    return call.has(role) ? call.take(role, role + "_regularizer")
                          : constant(call.shape().channels(), {if_absent});
  };
  return {.type = type,
          .inputs = {call.input()},
          .attributes = {{"epsilon", call["epsilon"].number(1e-3)}},
          .parameters = {{"weight", parameter("gamma", 1)}, {"bias", parameter("beta", 0)}}};
}

/// Keras's momentum is the share that is kept, and its running variance is the biased one.
Value batch_norm(const LayerCall& call) {
  ImportedLayer layer = norm(call, "batch_norm");
  layer.attributes["momentum"] = 1 - call["momentum"].number(0.99);
  layer.attributes["correction"] = Index{0};
  if (call.mode.is_inference) layer.attributes["running"] = true;
  layer.parameters["running_mean"] = call.take("moving_mean");
  layer.parameters["running_var"] = call.take("moving_variance");
  return {call.add(std::move(layer))};
}

Value layer_norm(const LayerCall& call) { return {call.add(norm(call, "layer_norm"))}; }

Value group_norm(const LayerCall& call) {
  ImportedLayer layer = norm(call, "group_norm");
  const Index groups = call["groups"].integer();
  layer.attributes["groups"] = groups == -1 ? call.shape().channels() : groups;
  return {call.add(std::move(layer))};
}

Value rescaling(const LayerCall& call) {
  return {call.scaled(call.input(), call["scale"].numbers(), call["offset"].numbers())};
}

/// As the layer was told it, or else as `adapt` found it.
std::vector<double> moment(const LayerCall& call, const std::string& role) {
  if (!call.has(role)) return call[role].numbers();
  const std::vector<float>& values = call.array(role).values;
  return {values.begin(), values.end()};
}

Value normalization(const LayerCall& call) {
  constexpr double kLeastDeviation = 1e-7;
  if (call["axis"].is_set()) call.require_last_axis();
  const std::vector<double> means = moment(call, "mean"), variances = moment(call, "variance");
  if (means.empty() || variances.empty()) refuse("it has no mean or no variance");
  std::vector<double> factors, offsets;
  for (std::size_t c = 0; c < std::max(means.size(), variances.size()); ++c) {
    const double mean = means[c % means.size()];
    const double deviation = std::max(std::sqrt(variances[c % variances.size()]), kLeastDeviation);
    factors.push_back(call["invert"].is_set() ? deviation : 1 / deviation);
    offsets.push_back(call["invert"].is_set() ? mean : -mean / deviation);
  }
  return {call.scaled(call.input(), factors, offsets)};
}

}  // namespace

std::vector<Rule> normalization_rules() {
  return {{"BatchNormalization", batch_norm},
          {"LayerNormalization", layer_norm},
          {"GroupNormalization", group_norm},
          {"Rescaling", rescaling},
          {"Normalization", normalization}};
}

}  // namespace covey::keras
