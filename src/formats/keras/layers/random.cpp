// Layers that act at random, and only in training.
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

using Range = std::pair<double, double>;

Value noise(const LayerCall& call, const std::string& distribution) {
  return call.step("random", {call.input()}, {{"distribution", distribution}});
}

/// One number for each sample.
Value uniform(const LayerCall& call, Range range, std::size_t rank = 2) {
  Dims dims(rank, 1);
  dims.front() = call.input().side(0);
  const Value unit = tracing::random(call.translation.tracer, "uniform", dims);
  return unit * (range.second - range.first) + range.first;
}

/// A single factor reaches as far below zero as above.
Range range_of(const Config& factor, double unit = 1, double middle = 0) {
  const std::vector<double> ends = factor.numbers();
  if (ends.empty()) refuse("it has no {}", factor.key());
  return {middle + unit * (ends.size() == 1 ? -ends.front() : ends.front()),
          middle + unit * ends.back()};
}

/// The rule of a layer that leaves its input as it is outside training.
Rule changing(std::string_view family, Rule::Takes takes, Value (*change)(const LayerCall&)) {
  return {family, takes, [change](const LayerCall& call) {
            if (call.mode.is_inference) return call.input();
            return call.step("where", {call.step("in_training", {}), change(call), call.input()});
          }};
}

double rate_of(const LayerCall& call) {
  const double rate = call["rate"].number();
  if (rate < 0 || rate >= 1) refuse("its rate must be at least 0 and below 1");
  return rate;
}

/// Uniform numbers in the layer's `noise_shape`, where a side of 1 treats all along that axis
/// alike.
Value shaped_noise(const LayerCall& call) {
  const std::vector<Config> given = call["noise_shape"].items();
  if (given.empty()) return noise(call, "uniform");
  Dims dims = call.input().dims();
  if (given.size() != dims.size() || given.front().integer(0) == 1)
    refuse("its noise_shape must have a side for each axis, and None for the batch");
  for (std::size_t axis = 1; axis < dims.size(); ++axis)
    dims[axis] = given[axis].integer(dims[axis]);
  return tracing::random(call.translation.tracer, "uniform", dims);
}

Value dropout(const LayerCall& call) {
  const double rate = rate_of(call);
  const bool is_spatial = call.layer.family() == "SpatialDropout";
  if (call.mode.is_inference) return call.input();
  if (!is_spatial && call["noise_shape"].is_set())
    return call.input() * (less(rate, shaped_noise(call)) / (1 - rate));
  return call.step(is_spatial ? "drop_channels" : "dropout", {call.input()}, {{"rate", rate}});
}

Value gaussian_noise(const LayerCall& call) {
  return call.input() + noise(call, "normal") * call["stddev"].number();
}

Value gaussian_dropout(const LayerCall& call) {
  const double rate = rate_of(call);
  return call.input() * (1 + noise(call, "normal") * std::sqrt(rate / (1 - rate)));
}

/// It drops to where SELU levels off, and then restores the mean and the variance.
Value alpha_dropout(const LayerCall& call) {
  constexpr double kFloor = -1.7580993408473766;
  const double rate = rate_of(call),
               factor = 1 / std::sqrt((1 - rate) * (1 + rate * kFloor * kFloor));
  return where(less(shaped_noise(call), rate), kFloor, call.input()) * factor -
         factor * kFloor * rate;
}

Range value_range(const LayerCall& call) {
  return call["value_range"].is_null() ? Range{0, 255} : range_of(call["value_range"]);
}

Value brightness(const LayerCall& call) {
  const auto [least, most] = value_range(call);
  const Value& x = call.input();
  return clip(x + uniform(call, range_of(call["factor"], most - least), x.rank()), least, most);
}

/// Its first factor says how far the contrast may fall.
Value contrast(const LayerCall& call) {
  const auto [least, most] = value_range(call);
  const auto [first, last] = range_of(call["factor"]);
  const Value &x = call.input(), factor = uniform(call, {1 - std::abs(first), 1 + last}, x.rank());
  const Value mean = call.step("mean", {x}, {{"axes", Dims{-3, -2}}, {"keep_axes", true}});
  return clip((x - mean) * factor + mean, least, most);
}

/// `map` has the six numbers that `warp` takes.
Value warped(const LayerCall& call, Values map) {
  const std::string fill = call["fill_mode"].text("constant");
  const bool is_linear = call["interpolation"].text("nearest") == "bilinear";
  const double outside = fill == "constant" ? call["fill_value"].number(0) : 0;
  for (Value& each : map) {
    each.tracer = &call.translation.tracer;
    each = broadcast(each, {call.input().side(0), 1});
  }
  return outside +
         call.step("warp", {call.input() - outside, concat(map, 1)},
                   {{"mode", std::string(is_linear ? "linear" : "nearest")}, {"fill", fill}});
}

/// Keras 3 flips both ways or neither.
Value flip(const LayerCall& call) {
  const std::string mode = call["mode"].text();
  const auto sign = [&] { return 1 - 2 * less(uniform(call, {0, 1}), 0.5); };
  const Value first = sign(), second = call.translation.is_of_keras_3 ? first : sign();
  return warped(call,
                {mode == "horizontal" ? 1 : first, 0, 0, 0, mode == "vertical" ? 1 : second, 0});
}

Value rotation(const LayerCall& call) {
  const Value angle = uniform(call, range_of(call["factor"], 2 * std::numbers::pi));
  const Value cos = activate("cos", angle), sin = activate("sin", angle);
  return warped(call, {cos, sin, 0, -sin, cos, 0});
}

Value translation(const LayerCall& call) {
  return warped(call, {1, 0, uniform(call, range_of(call["height_factor"], -1)), 0, 1,
                       uniform(call, range_of(call["width_factor"], -1))});
}

Value zoom(const LayerCall& call) {
  const Value down = uniform(call, range_of(call["height_factor"], 1, 1));
  const Value across =
      call["width_factor"].is_null() ? down : uniform(call, range_of(call["width_factor"], 1, 1));
  return warped(call, {down, 0, 0, 0, across, 0});
}

}  // namespace

std::vector<Rule> random_rules() {
  using enum Rule::Takes;
  return {{"Dropout", aligned, dropout},
          {"SpatialDropout", images, dropout},
          changing("GaussianNoise", aligned, gaussian_noise),
          changing("GaussianDropout", aligned, gaussian_dropout),
          changing("AlphaDropout", aligned, alpha_dropout),
          changing("RandomBrightness", aligned, brightness),
          changing("RandomContrast", aligned, contrast),
          changing("RandomFlip", images, flip),
          changing("RandomRotation", images, rotation),
          changing("RandomTranslation", images, translation),
          changing("RandomZoom", images, zoom)};
}

}  // namespace covey::keras
