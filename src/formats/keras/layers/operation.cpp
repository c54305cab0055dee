// The functions of keras.ops and the operators, which a functional model stores as layers.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"
#include "tracing/layout.hpp"

namespace covey::keras {
namespace {

using enum Rule::Takes;
using tracing::Reduction;

Rule unary(std::string_view family, std::function<Value(const Value&)> apply) {
  return {family, aligned,
          [apply = std::move(apply)](const LayerCall& call) { return apply(call.input()); }};
}

Rule function(std::string_view family, std::string_view name) {
  return unary(family, [name](const Value& x) { return activate(name, x); });
}

const Values& inputs_of(const LayerCall& call, std::size_t count) {
  if (call.inputs.size() != count) refuse("it takes {} inputs", count);
  return call.inputs;
}

Value greater(const Value& x, const Value& y) { return less(y, x); }

template <Value (*Holds)(const Value&, const Value&)>
Value negated(const Value& x, const Value& y) {
  return 1 - Holds(x, y);
}

Value choose(const LayerCall& call) {
  const Values& all = inputs_of(call, 3);
  return where(all[0], all[1], all[2]);
}

/// Covey's own layers drop axes between others that may have any size.
Value reduced(const LayerCall& call, Reduction how, const Value& x) {
  constexpr std::array kTypes{"sum", "mean", "max", "min"};
  if (!call["initial"].is_null()) refuse("Covey has no initial");
  Dims axes = call.axes();
  if (call["keepdims"].is_set() || axes.size() + 2 == x.rank())
    return reduce(how, x, axes, call["keepdims"].is_set());
  for (Index& axis : axes) --axis;
  return call.step(kTypes.at(static_cast<std::size_t>(how)), {x}, {{"axes", axes}});
}

Rule reduction(std::string_view family, Reduction how) {
  return {family, literal,
          [how](const LayerCall& call) { return reduced(call, how, call.input()); }};
}

Value variance(const LayerCall& call) {
  const Value x = call.input() - reduce(Reduction::mean, call.input(), call.axes(), true);
  return reduced(call, Reduction::mean, x * x);
}

Value clipped(const LayerCall& call) {
  return minimum(maximum(call.input(), call["x_min"].number()), call["x_max"].number());
}

Value cast(const LayerCall& call) {
  if (!call["dtype"].text().starts_with("float")) refuse("Covey casts only to floats");
  return call.input();
}

Value gelu(const LayerCall& call) {
  const Value& x = call.input();
  if (!call["approximate"].flag(true)) return activate("gelu", x);
  return 0.5 * x *
         (1 + activate("tanh", std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * (x * x * x))));
}

Value product(const LayerCall& call) { return matmul(inputs_of(call, 2)[0], call.inputs[1]); }

Value reshaped(const LayerCall& call) {
  const Dims sides = call["newshape"].integers();
  if (sides.empty() || sides.front() != -1) refuse("its first side must be -1, for the batch");
  return call.reshaped(call.input(), {sides.begin() + 1, sides.end()});
}

Value transposed(const LayerCall& call) {
  Dims order = call["axes"].integers();
  for (Index& axis : order) axis = tracing::axis_within(axis, call.input().rank());
  return transpose(call.input(), order);
}

Value swap_axes(const LayerCall& call) {
  Dims order = tracing::all_axes(call.input().rank());
  std::swap(order[call.axes("axis1").front()], order[call.axes("axis2").front()]);
  return transpose(call.input(), order);
}

/// With one input, it is `expand_dims`.
Value stack(const LayerCall& call) {
  Values parts = call.inputs;
  for (Value& part : parts) part = expand_dims(part, call["axis"].integer());
  return concat(parts, call["axis"].integer());
}

Value squeezed(const Value& x, const Dims& axes) {
  return reshape(x,
                 tracing::permuted(x.dims(), tracing::without(tracing::all_axes(x.rank()), axes)));
}

/// Python's `first:last:step`. Along another axis than the channels, it holds for one size alone.
Value sliced(const Value& x, Index axis, std::optional<Index> first, std::optional<Index> last,
             Index step = 1) {
  if (step == 0) refuse("its step is 0");
  require_within_sample(x, tracing::axis_within(axis, x.rank()));
  const Index side = x.side(axis), least = step > 0 ? 0 : -1, most = side + least;
  const auto place = [&](Index i) { return std::clamp(i < 0 ? i + side : i, least, most); };
  const Index from = first ? place(*first) : step > 0 ? least : most;
  const Index to = last ? place(*last) : step > 0 ? most : least;
  const auto [placed, held] = along(x, axis);
  if (x.tracer->is_free(placed.layer, held)) x.tracer->build_size_in(placed.layer);
  return slice(x, axis, from, std::max<Index>((to - from + step - (step > 0 ? 1 : -1)) / step, 0),
               step);
}

Result split(const LayerCall& call) {
  const Index axis = call.axes().front(), side = call.input().side(axis);
  Dims cuts = call["indices_or_sections"].integers();
  if (!call["indices_or_sections"].is_list()) {
    const Index count = call["indices_or_sections"].integer();
    if (count < 1 || count > kMaxLayers || side % count != 0)
      refuse("it cannot make {} equal parts of {}", count, side);
    cuts.clear();
    for (Index i = 1; i < count; ++i) cuts.push_back(i * (side / count));
  }
  cuts.push_back(side);
  Values parts;
  for (Index first = 0; const Index cut : cuts)
    parts.push_back(sliced(call.input(), axis, std::exchange(first, cut), cut));
  return Result(parts);
}

Value flip(const LayerCall& call) {
  Value x = call.input();
  for (const Index axis : call.axes()) x = sliced(x, axis, {}, {}, -1);
  return x;
}

/// Applies a number, a slice or None, and moves `axis` past what that leaves.
Value indexed(const Value& x, Index& axis, const Config& index) {
  if (index.is_null()) return expand_dims(x, axis++);
  if (index.is_number()) {
    const Index i = index.integer();
    return squeezed(sliced(x, axis, i, i == -1 ? std::nullopt : std::optional(i + 1)), {axis});
  }
  if (index["class_name"].text("") != "__slice__") refuse("Covey indexes by numbers and slices");
  const Config ends = index["config"];
  const auto end = [&](const char* key) {
    return ends[key].is_null() ? std::nullopt : std::optional(ends[key].integer());
  };
  const Index at = axis++;
  if (std::ranges::all_of(ends.items(), &Config::is_null)) return x;
  return sliced(x, at, end("start"), end("stop"), end("step").value_or(1));
}

Value get_item(const LayerCall& call) {
  const std::vector<Config> arguments = call.keyword("args").items();
  const Config key = arguments.empty() ? Config() : arguments.back();
  const std::vector<Config> indices = key.is_list() ? key.items() : std::vector{key};
  Value x = call.inputs.front();
  Index axis = 0;
  for (auto index = indices.begin(); index != indices.end(); ++index) {
    const auto after = std::count_if(index + 1, indices.end(), std::not_fn(&Config::is_null));
    if ((*index)["class_name"].text("") == "__ellipsis__") {
      axis = std::max<Index>(axis, std::ssize(x.dims()) - after);
    } else {
      x = indexed(x, axis, *index);
    }
  }
  return x;
}

Value padded(const LayerCall& call) {
  const Value filling = call.inputs.size() > 1 ? call.inputs[1] : 0;
  return pad(call.inputs.front(), margins_in(call["pad_width"]), call["mode"].text("constant"),
             filling);
}

Value tile(const LayerCall& call) {
  Value x = call.input();
  const Dims repeats = call["repeats"].integers();
  for (Index axis = -std::ssize(repeats); const Index count : repeats) {
    if (count < 1 || count > kMaxLayers) refuse("it cannot repeat an axis {} times", count);
    x = concat(Values(count, x), axis++);
  }
  return x;
}

Value take(const LayerCall& call) {
  const Value& x = inputs_of(call, 2).front();
  const Index axis = tracing::axis_within(call["axis"].integer(), x.rank());
  require_within_sample(x, axis);
  return gather(x, call.inputs[1], axis);
}

std::vector<Rule> of_numpy() {
  return {
      arithmetic("Add", tracing::operator+),
      arithmetic("Subtract", tracing::operator-),
      arithmetic("Multiply", tracing::operator*),
      arithmetic("Divide", tracing::quotient),
      arithmetic("TrueDivide", tracing::quotient),
      arithmetic("Power", tracing::power),
      arithmetic("Maximum", tracing::maximum),
      arithmetic("Minimum", tracing::minimum),
      arithmetic("Less", tracing::less),
      arithmetic("Equal", tracing::equal),
      arithmetic("Greater", greater),
      arithmetic("LessEqual", negated<greater>),
      arithmetic("GreaterEqual", negated<tracing::less>),
      arithmetic("NotEqual", negated<tracing::equal>),
      {"Where", aligned, choose},
      function("Abs", "abs"),
      function("Absolute", "abs"),
      function("Exp", "exp"),
      function("Log", "log"),
      function("Sqrt", "sqrt"),
      function("Reciprocal", "reciprocal"),
      function("Sin", "sin"),
      function("Cos", "cos"),
      function("Tanh", "tanh"),
      function("Floor", "floor"),
      unary("Negative", [](const Value& x) { return -x; }),
      unary("Square", [](const Value& x) { return x * x; }),
      {"Clip", aligned, clipped},
      reduction("Sum", Reduction::sum),
      reduction("Mean", Reduction::mean),
      reduction("Max", Reduction::max),
      reduction("Min", Reduction::min),
      {"Var", literal, variance},
      {"Std", literal, [](const auto& call) { return activate("sqrt", variance(call)); }},
      {"Matmul", literal, product},
      {"Einsum", literal,
       [](const auto& call) { return einsum(call["subscripts"].text(), call.inputs); }},
      {"Reshape", literal, reshaped},
      {"Transpose", literal, transposed},
      {"Swapaxes", literal, swap_axes},
      {"ExpandDims", literal, stack},
      {"Stack", literal, stack},
      {"Squeeze", literal, [](const auto& call) { return squeezed(call.input(), call.axes()); }},
      {"Flip", aligned, flip},
      {"GetItem", literal, get_item},
      {"Split", aligned, split},
      {"Pad", aligned, padded},
      {"Tile", aligned, tile},
      {"Take", literal, take},
      {"Concatenate", aligned, concatenate}};
}

std::vector<Rule> of_networks() {
  return {
      function("Relu", "relu"),
      function("Relu6", "relu6"),
      function("Selu", "selu"),
      function("Silu", "silu"),
      function("Softplus", "softplus"),
      function("HardSigmoid", "hardsigmoid"),
      function("HardSilu", "hardswish"),
      {"Gelu", aligned, gelu},
      {"LeakyRelu", aligned, leaky_relu},
      {"Elu", aligned, elu},
      {"Sigmoid", aligned, [](const auto& call) { return Result{call.input(), Ending::sigmoid}; }},
      {"Softmax", aligned, [](const auto& call) { return softmax(call, Ending::softmax); }},
      {"LogSoftmax", aligned, [](const auto& call) { return softmax(call, Ending::log_softmax); }}};
}

}  // namespace

const std::map<std::string, std::vector<Rule>>& operation_rules() {
  static const std::map<std::string, std::vector<Rule>> rules{
      {"numpy", of_numpy()},
      {"nn", of_networks()},
      {"math", {function("Erf", "erf")}},
      {"core", {{"Cast", aligned, cast}, unary("StopGradient", tracing::stop_gradient)}}};
  return rules;
}

}  // namespace covey::keras
