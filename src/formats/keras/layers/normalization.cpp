// Layers that normalise or rescale.
#include "formats/keras/layer_call.hpp"
#include "tracing/constant.hpp"
#include "tracing/layout.hpp"

namespace covey::keras {
namespace {

/// Covey's always scale and shift, so by constants where Keras's do not.
ImportedParameter given_or(const LayerCall& call, const std::string& role, Index channels,
                           double if_absent) {
  if (call.has(role)) return call.take(role);
  return call.translation.tracer.take(tracing::expanded(if_absent, {channels}));
}

Value norm(const LayerCall& call, ImportedLayer layer) {
  const tracing::Placed rows = as_rows(call.input(), call.axes());
  layer.inputs = {rows.layer};
  layer.attributes["epsilon"] = call["epsilon"].number(1e-3);
  layer.parameters["weight"] = given_or(call, "gamma", rows.sides().back(), 1);
  layer.parameters["bias"] = given_or(call, "beta", rows.sides().back(), 0);
  return rows.result(call.add(std::move(layer)).layer);
}

/// Keras's momentum is the share that is kept, and its running variance is the biased one.
Value batch_norm(const LayerCall& call) {
  ImportedLayer layer{.type = "batch_norm"};
  layer.attributes = {{"momentum", 1 - call["momentum"].number(0.99)}, {"correction", Index{0}}};
  if (call.mode.is_inference) layer.attributes["running"] = true;
  layer.parameters["running_mean"] = call.take("moving_mean");
  layer.parameters["running_var"] = call.take("moving_variance");
  return norm(call, std::move(layer));
}

Value layer_norm(const LayerCall& call) { return norm(call, {.type = "layer_norm"}); }

Value group_norm(const LayerCall& call) {
  const Index channels = call.input().side(call.axes().front());
  const Index groups = call["groups"].integer();
  return norm(call,
              {.type = "group_norm", .attributes = {{"groups", groups == -1 ? channels : groups}}});
}

Value rescaling(const LayerCall& call) {
  const Value y = call.input() * call.translation.constant(call["scale"]);
  return call["offset"].is_set() ? y + call.translation.constant(call["offset"]) : y;
}

/// As the layer was told it, or else as `adapt` found it, along the layer's axes.
Value moment(const LayerCall& call, const std::string& role) {
  const Value all = call.has(role) ? tracing::constant_of(&call.translation.tracer,
                                                          {std::ssize(call.array(role).values)},
                                                          call.array(role).values)
                                   : call.translation.constant(call[role]);
  if (tracing::size_of(all.dims()) == 1) return reshape(all, {});
  Dims dims(call.input().rank(), 1);
  for (const Index axis : call.axes()) dims[axis] = call.input().side(axis);
  return reshape(all, dims);
}

Value normalization(const LayerCall& call) {
  constexpr double kLeastDeviation = 1e-7;
  const Value &x = call.input(), mean = moment(call, "mean");
  const Value deviation = maximum(activate("sqrt", moment(call, "variance")), kLeastDeviation);
  return call["invert"].is_set() ? x * deviation + mean : quotient(x - mean, deviation);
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
