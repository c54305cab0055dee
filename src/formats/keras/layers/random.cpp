// Layers that act at random, and only in training.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

using Range = std::pair<double, double>;

int random(const LayerCall& call, const std::string& distribution,
           std::optional<Shape> shape = {}) {
  LayerCall::Attributes attributes{{"distribution", distribution}};
  if (shape) attributes["shape"] = sides_of(*shape);
  return call.step("random", {call.input()}, attributes);
}

/// One number for each sample.
int uniform(const LayerCall& call, Range range, int rank = 1) {
  const int unit = random(call, "uniform", Shape::filled(rank, 1));
  return call.with("add", call.scaled(unit, range.second - range.first), range.first);
}

/// A single factor reaches as far below zero as above.
Range range_of(const Config& factor, double unit = 1, double middle = 0) {
  const std::vector<double> ends = factor.numbers();
  if (ends.empty()) refuse("it has no {}", factor.key());
  return {middle + unit * (ends.size() == 1 ? -ends.front() : ends.front()),
          middle + unit * ends.back()};
}

int in_training(const LayerCall& call, int changed, int steady) {
  if (call.mode.is_inference) return steady;
  return call.add({.type = "where", .inputs = {call.step("in_training", {}), changed, steady}});
}

/// The rule of a layer that leaves its input as it is outside training.
Rule changing(std::string_view family, Rule::Takes takes, int (*change)(const LayerCall&)) {
  return {family, takes, [change](const LayerCall& call) {
            return Result{in_training(call, change(call), call.input())};
          }};
}

double rate_of(const LayerCall& call) {
  const double rate = call["rate"].number();
  if (rate < 0 || rate >= 1) refuse("its rate must be at least 0 and below 1");
  return rate;
}

/// In Keras's order. A side of 1 treats all along that axis alike.
std::optional<Shape> noise_shape(const LayerCall& call) {
  const std::vector<Config> given = call["noise_shape"].items();
  if (given.empty()) return std::nullopt;
  Shape shape = call.is_turned ? call.shape().channels_first() : call.shape();
  if (std::ssize(given) != shape.rank() + 1 || given.front().integer(0) == 1)
    refuse("its noise_shape must have a side for each axis, and None for the batch");
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = given[axis + 1].integer(shape[axis]);
  return shape;
}

int dropped(const LayerCall& call, const std::string& type, int x) {
  if (call.mode.is_inference) return x;
  return call.add({.type = type, .inputs = {x}, .attributes = {{"rate", rate_of(call)}}});
}

Result dropout(const LayerCall& call) {
  const std::optional<Shape> shape = noise_shape(call);
  if (!shape) return {dropped(call, "dropout", call.input())};
  if (shape->size<double>() == 1) return {dropped(call, "drop_path", call.input())};
  const int ones = call.step("broadcast", {call.number(1, shape->rank())},
                             {{"shape", sides_of(*shape)}, {"each_sample", true}});
  return {call.step("multiply", {call.input(), call.fitted(dropped(call, "dropout", ones))})};
}

Result spatial_dropout(const LayerCall& call) {
  return {dropped(call, "drop_channels", call.input())};
}

int gaussian_noise(const LayerCall& call) {
  return call.step("add",
                   {call.input(), call.scaled(random(call, "normal"), call["stddev"].number())});
}

int gaussian_dropout(const LayerCall& call) {
  const double rate = rate_of(call);
  const int noise = call.scaled(random(call, "normal"), std::sqrt(rate / (1 - rate)));
  return call.step("multiply", {call.input(), call.with("add", noise, 1)});
}

/// It drops to where SELU levels off, and then restores the mean and the variance.
int alpha_dropout(const LayerCall& call) {
  constexpr double kFloor = -1.7580993408473766;
  const double rate = rate_of(call),
               factor = 1 / std::sqrt((1 - rate) * (1 + rate * kFloor * kFloor));
  const std::optional<Shape> shape = noise_shape(call);
  const int drawn = random(call, "uniform", shape);
  const int is_dropped = call.with("less", shape ? call.fitted(drawn) : drawn, rate);
  const int y = call.step("where", {is_dropped, call.number(kFloor), call.input()});
  return call.with("add", call.scaled(y, factor), -factor * kFloor * rate);
}

Range value_range(const LayerCall& call) {
  return call["value_range"].is_null() ? Range{0, 255} : range_of(call["value_range"]);
}

int clipped(const LayerCall& call, int x) {
  const auto [least, most] = value_range(call);
  return call.with("minimum", call.with("maximum", x, least), most);
}

int brightness(const LayerCall& call) {
  const auto [least, most] = value_range(call);
  const int shift = uniform(call, range_of(call["factor"], most - least), call.shape().rank());
  return clipped(call, call.step("add", {call.input(), shift}));
}

/// Its first factor says how far the contrast may fall.
int contrast(const LayerCall& call) {
  const auto [first, last] = range_of(call["factor"]);
  const int factor = uniform(call, {1 - std::abs(first), 1 + last}, call.shape().rank());
  const int mean =
      call.step("mean", {call.input()}, {{"axes", Sides{-3, -2}}, {"keep_axes", true}});
  const int spread = call.step("multiply", {call.step("subtract", {call.input(), mean}), factor});
  return clipped(call, call.step("add", {spread, mean}));
}

/// `map` has the six numbers that `warp` takes.
int warped(const LayerCall& call, const std::vector<int>& map) {
  const std::string fill = call["fill_mode"].text("constant");
  const bool is_linear = call["interpolation"].text("nearest") == "bilinear";
  const double outside = fill == "constant" ? call["fill_value"].number(0) : 0;
  const int x = outside == 0 ? call.input() : call.with("subtract", call.input(), outside);
  const int y =
      call.step("warp", {x, call.step("concat", map)},
                {{"mode", std::string(is_linear ? "linear" : "nearest")}, {"fill", fill}});
  return outside == 0 ? y : call.with("add", y, outside);
}

/// Keras 3 flips both ways or neither.
int flip(const LayerCall& call) {
  const std::string mode = call["mode"].text();
  const auto sign = [&] {
    return call.with("add", call.scaled(call.with("less", uniform(call, {0, 1}), 0.5), -2), 1);
  };
  const int first = sign(), one = call.number(1, 1), zero = call.number(0, 1);
  const int second = call.translation.is_of_keras_3 ? first : sign();
  return warped(call, {mode == "horizontal" ? one : first, zero, zero, zero,
                       mode == "vertical" ? one : second, zero});
}

int rotation(const LayerCall& call) {
  const int angle = uniform(call, range_of(call["factor"], 2 * std::numbers::pi));
  const int cos = call.function("cos", angle), sin = call.function("sin", angle);
  const int zero = call.number(0, 1);
  return warped(call, {cos, sin, zero, call.scaled(sin, -1), cos, zero});
}

int translation(const LayerCall& call) {
  const int one = call.number(1, 1), zero = call.number(0, 1);
  return warped(call, {one, zero, uniform(call, range_of(call["height_factor"], -1)), zero, one,
                       uniform(call, range_of(call["width_factor"], -1))});
}

int zoom(const LayerCall& call) {
  const int down = uniform(call, range_of(call["height_factor"], 1, 1)), zero = call.number(0, 1);
  const int across =
      call["width_factor"].is_null() ? down : uniform(call, range_of(call["width_factor"], 1, 1));
  return warped(call, {down, zero, zero, zero, across, zero});
}

/// Outside training, and of too small an image, it resizes the largest window of its proportions.
Result crop(const LayerCall& call) {
  const Shape shape = call.shape();
  const Sides size{call["height"].integer(), call["width"].integer()};
  if (shape.rank() != 3 || std::ranges::min(size) < 1)
    refuse("it takes images, and their new size");
  int x = call.reshaped(call.input(), sides_of(shape));  // what follows holds for this size alone
  const Sides window{std::clamp<Index>(shape[1] * size[0] / size[1], 1, shape[0]),
                     std::clamp<Index>(shape[0] * size[1] / size[0], 1, shape[1])};
  const int steady = call.step("resize", {call.step("crop", {x}, {{"size", window}})},
                               {{"size", size}, {"mode", std::string("linear")}});
  if (shape[0] <= size[0] || shape[1] <= size[1]) return {steady};
  for (const int axis : {0, 1}) {
    const auto last = static_cast<double>(shape[axis] - size[axis]);
    const int first =
        call.with("minimum", call.function("floor", uniform(call, {0, last + 1})), last);
    const int places = call.step("add", {first, call.counting(Shape{size[axis]})});
    x = call.step("gather", {x, places}, {{"axis", Index{axis}}});
  }
  return {in_training(call, x, steady)};
}

}  // namespace

std::vector<Rule> random_rules() {
  using enum Rule::Takes;
  return {{"Dropout", aligned, dropout},
          {"SpatialDropout", images, spatial_dropout},
          changing("GaussianNoise", aligned, gaussian_noise),
          changing("GaussianDropout", aligned, gaussian_dropout),
          changing("AlphaDropout", aligned, alpha_dropout),
          changing("RandomBrightness", aligned, brightness),
          changing("RandomContrast", aligned, contrast),
          changing("RandomFlip", images, flip),
          changing("RandomRotation", images, rotation),
          changing("RandomTranslation", images, translation),
          changing("RandomZoom", images, zoom),
          {"RandomCrop", images, crop}};
}

}  // namespace covey::keras
