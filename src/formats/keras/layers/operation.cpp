// The functions of keras.ops and the operators, which a functional model stores as layers.
#include <algorithm>
#include <numbers>
#include <numeric>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

using enum Rule::Takes;

/// A rule whose result is one layer.
Rule simple(std::string_view family, Rule::Takes takes, std::function<int(const LayerCall&)> make) {
  return {family, takes, [make = std::move(make)](const auto& call) { return Result{make(call)}; }};
}

Rule function(std::string_view family, const std::string& name) {
  return simple(family, aligned,
                [name](const auto& call) { return call.function(name, call.input()); });
}

/// Covey's operation of this type, on the same inputs.
Rule direct(std::string_view family, const std::string& type) {
  return simple(family, aligned, [type](const auto& call) { return call.step(type, call.inputs); });
}

Rule comparison(std::string_view family, const std::string& type, bool is_swapped,
                bool is_negated) {
  return simple(family, aligned, [=](const LayerCall& call) {
    std::vector<int> sides = call.inputs;
    if (is_swapped) std::ranges::reverse(sides);
    const int holds = call.step(type, sides);
    return is_negated ? call.with("equal", holds, 0) : holds;
  });
}

int reduced(const LayerCall& call, const std::string& type, int x, bool keeps) {
  if (call["axis"].is_null()) refuse("it works along all axes, so that it would mix samples");
  if (!call["initial"].is_null()) refuse("Covey has no initial");
  return call.step(type, {x}, {{"axes", call.axes(call["axis"])}, {"keep_axes", keeps}});
}

Rule reduction(std::string_view family, const std::string& type) {
  return simple(family, literal, [type](const LayerCall& call) {
    return reduced(call, type, call.input(), call["keepdims"].is_set());
  });
}

int variance(const LayerCall& call) {
  const int x = call.step("subtract", {call.input(), reduced(call, "mean", call.input(), true)});
  return reduced(call, "mean", call.step("multiply", {x, x}), call["keepdims"].is_set());
}

int clip(const LayerCall& call) {
  const int y = call.with("maximum", call.input(), call["x_min"].number());
  return call.with("minimum", y, call["x_max"].number());
}

int cast(const LayerCall& call) {
  if (!call["dtype"].text().starts_with("float")) refuse("Covey casts only to floats");
  return call.input();
}

int gelu(const LayerCall& call) {
  const int x = call.input();
  if (!call["approximate"].flag(true)) return call.function("gelu", x);
  const int cube = call.step("multiply", {x, call.step("multiply", {x, x})});
  const int inner = call.step("add", {x, call.scaled(cube, 0.044715)});
  const int tanh = call.function("tanh", call.scaled(inner, std::sqrt(2 / std::numbers::pi)));
  return call.step("multiply", {call.scaled(x, 0.5), call.with("add", tanh, 1)});
}

int matmul(const LayerCall& call) {
  const bool is_by_matrix = call.translation.builder.is_shared(call.inputs.back());
  return einsum(call, is_by_matrix ? "...k,kc->...c" : "...rk,...kc->...rc", call.inputs);
}

int reshape(const LayerCall& call) {
  const Sides sides = call["newshape"].integers();
  if (sides.empty() || sides.front() != -1) refuse("its first side must be -1, for the batch");
  return call.reshaped(call.input(), {sides.begin() + 1, sides.end()});
}

int transpose(const LayerCall& call) {
  const Sides given = call["axes"].is_null() ? Sides{} : call["axes"].integers();
  if (given.empty() || given.front() != 0) refuse("it moves the batch");
  Sides order;
  for (const Index axis : std::span(given).subspan(1))
    order.push_back(call.axis(axis, call.shape().rank()));
  return call.transposed(call.input(), order);
}

int swap_axes(const LayerCall& call) {
  Sides order(call.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[call.axes(call["axis1"]).front()], order[call.axes(call["axis2"]).front()]);
  return call.transposed(call.input(), order);
}

int expanded(const LayerCall& call, int x, int axis) {
  Sides sides = sides_of(call.shape(x));
  if (axis > std::ssize(sides)) refuse("its inputs differ in rank");
  sides.insert(sides.begin() + axis, 1);
  return call.reshaped(x, sides);
}

/// With one input, it is `expand_dims`.
int stack(const LayerCall& call) {
  const int axis = call.axis(call["axis"].integer(), call.shape(call.inputs.front()).rank() + 1);
  std::vector<int> parts = call.inputs;
  for (int& part : parts) part = expanded(call, part, axis);
  return parts.size() == 1 ? parts.front() : call.step("concat", parts, {{"axis", Index{axis}}});
}

int squeezed(const LayerCall& call, int x, const Sides& axes) {
  Sides sides;
  for (Index axis = 0; const Index side : call.shape(x)) {
    if (std::ranges::count(axes, axis++) == 0) sides.push_back(side);
  }
  return call.reshaped(x, sides);
}

int squeeze(const LayerCall& call) {
  if (call["axis"].is_null()) refuse("it needs an axis, or it would squeeze a batch of one");
  return squeezed(call, call.input(), call.axes(call["axis"]));
}

/// Python's `first:last:step`. Along another axis than the channels, it holds for one size alone.
int sliced(const LayerCall& call, int x, int axis, std::optional<Index> first,
           std::optional<Index> last, Index step = 1) {
  if (step == 0) refuse("its step is 0");
  const Index side = call.shape(x)[axis], least = step > 0 ? 0 : -1, most = side + least;
  const auto place = [&](Index i) { return std::clamp(i < 0 ? i + side : i, least, most); };
  const Index from = first ? place(*first) : step > 0 ? least : most;
  const Index to = last ? place(*last) : step > 0 ? most : least;
  if (axis + 1 < call.shape(x).rank()) x = call.reshaped(x, sides_of(call.shape(x)));
  return call.step("slice", {x},
                   {{"axis", Index{axis}},
                    {"first", from},
                    {"step", step},
                    {"count", (to - from + step - (step > 0 ? 1 : -1)) / step}});
}

Result split(const LayerCall& call) {
  const int axis = call.axis(call["axis"].integer(), call.shape().rank());
  const Index side = call.shape()[axis];
  Sides cuts = call["indices_or_sections"].integers();
  if (!call["indices_or_sections"].is_list()) {
    const Index count = std::exchange(cuts, {}).front();
    if (count < 1 || count > kMaxLayers || side % count != 0)
      refuse("it cannot make {} equal parts of {}", count, side);
    for (Index i = 1; i < count; ++i) cuts.push_back(i * (side / count));
  }
  cuts.push_back(side);
  std::vector<int> parts;
  for (Index first = 0; const Index cut : cuts)
    parts.push_back(sliced(call, call.input(), axis, std::exchange(first, cut), cut));
  return {parts.front(), Ending::none, {parts.begin() + 1, parts.end()}};
}

int flip(const LayerCall& call) {
  if (call["axis"].is_null()) refuse("it flips the batch too");
  int x = call.input();
  for (const Index axis : call.axes(call["axis"]))
    x = sliced(call, x, static_cast<int>(axis), {}, {}, -1);
  return x;
}

bool is_ellipsis(const Config& index) { return index["class_name"].text("") == "__ellipsis__"; }

bool takes_all(const Config& index) {
  return index["class_name"].text("") == "__slice__" &&
         std::ranges::all_of(index["config"].items(), &Config::is_null);
}

/// Applies a number, a slice or None, and moves `axis` past what that leaves.
int indexed(const LayerCall& call, int x, int& axis, const Config& index) {
  if (index.is_null()) return expanded(call, x, axis++);
  if (axis >= call.shape(x).rank()) refuse("it has too many indices");
  if (index.is_number()) {
    const Index i = index.integer();
    return squeezed(call, sliced(call, x, axis, i, i == -1 ? std::nullopt : std::optional(i + 1)),
                    {axis});
  }
  if (index["class_name"].text("") != "__slice__") refuse("Covey indexes by numbers and slices");
  const auto end = [&](const char* key) {
    return index["config"][key].is_null() ? std::nullopt
                                          : std::optional(index["config"][key].integer());
  };
  const int at = axis++;
  return takes_all(index) ? x
                          : sliced(call, x, at, end("start"), end("stop"), end("step").value_or(1));
}

int get_item(const LayerCall& call) {
  const Config key =
      call.keyword("args").items().empty() ? Config() : call.keyword("args").items().back();
  const std::vector<Config> indices = key.is_list() ? key.items() : std::vector{key};
  int x = call.inputs.front(), axis = 0;
  for (auto index = indices.begin(); index != indices.end(); ++index) {
    if (is_ellipsis(*index)) {
      const auto after = std::count_if(index + 1, indices.end(), std::not_fn(&Config::is_null));
      const int next = call.shape(x).rank() - static_cast<int>(after);
      if (next < std::exchange(axis, next)) refuse("it indexes the batch");
    } else if (index != indices.begin()) {
      x = indexed(call, x, axis, *index);
    } else if (!takes_all(*index)) {
      refuse("it indexes the batch");
    }
  }
  return x;
}

std::vector<Rule> of_numpy() {
  return {
      arithmetic("Add", "add"),
      arithmetic("Subtract", "subtract"),
      arithmetic("Multiply", "multiply"),
      arithmetic("Divide", "divide"),
      arithmetic("TrueDivide", "divide"),
      arithmetic("Power", "power"),
      arithmetic("Maximum", "maximum"),
      arithmetic("Minimum", "minimum"),
      direct("Less", "less"),
      direct("Equal", "equal"),
      direct("Where", "where"),
      comparison("Greater", "less", true, false),
      comparison("LessEqual", "less", true, true),
      comparison("GreaterEqual", "less", false, true),
      comparison("NotEqual", "equal", false, true),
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
      simple("Negative", aligned, [](const auto& call) { return call.scaled(call.input(), -1); }),
      simple("Square", aligned,
             [](const auto& call) { return call.with("power", call.input(), 2); }),
      simple("Clip", aligned, clip),
      reduction("Sum", "sum"),
      reduction("Mean", "mean"),
      reduction("Max", "max"),
      reduction("Min", "min"),
      simple("Var", literal, variance),
      simple("Std", literal,
             [](const auto& call) { return call.function("sqrt", variance(call)); }),
      simple("Matmul", literal, matmul),
      simple("Einsum", literal,
             [](const LayerCall& call) {
               return einsum(call, call["subscripts"].text(), call.inputs);
             }),
      simple("Reshape", literal, reshape),
      simple("Transpose", literal, transpose),
      simple("Swapaxes", literal, swap_axes),
      simple("ExpandDims", literal, stack),
      simple("Stack", literal, stack),
      simple("Squeeze", literal, squeeze),
      simple("Flip", aligned, flip),
      simple("GetItem", literal, get_item),
      {"Split", aligned, split},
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
      simple("Gelu", aligned, gelu),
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
      {"core", {simple("Cast", aligned, cast), direct("StopGradient", "stop_gradient")}}};
  return rules;
}

}  // namespace covey::keras
