// Layers with several inputs.
#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

int joined(const LayerCall& call, const std::string& type) {
  int so_far = call.inputs.front();
  for (const int next : std::span(call.inputs).subspan(1))
    so_far = call.add({.type = type, .inputs = {so_far, next}});
  return so_far;
}

Result average(const LayerCall& call) {
  return {call.scaled(joined(call, "add"), 1 / static_cast<double>(call.inputs.size()))};
}

int of_length_one(const LayerCall& call, int x, int axis) {
  constexpr double kLeastSquare = 1e-14;
  const int square = call.step("sum", {call.step("multiply", {x, x})},
                               {{"axes", Sides{axis}}, {"keep_axes", true}});
  return call.step("divide",
                   {x, call.function("sqrt", call.with("maximum", square, kLeastSquare))});
}

/// It sums along one axis of each input, and keeps the others of the first and then the second.
Result dot(const LayerCall& call) {
  const Sides axes = call["axes"].integers();
  if (call.inputs.size() != 2 || axes.empty()) refuse("it takes two inputs, and an axis of each");
  std::vector<int> values = call.inputs;
  std::array<std::string, 2> letters{"abcdef", "ABCDEF"};
  for (std::size_t i = 0; i < 2; ++i) {
    const int rank = call.shape(values[i]).rank(), axis = call.axis(axes[i % axes.size()], rank);
    letters[i].resize(rank);
    letters[i][axis] = 'k';
    if (call["normalize"].is_set()) values[i] = of_length_one(call, values[i], axis);
  }
  std::string kept = letters[0] + letters[1];
  std::erase(kept, 'k');
  const int y = einsum(call, fmt::format("n{},n{}->n{}", letters[0], letters[1], kept), values);
  return {kept.empty() ? call.widened(y, 1) : y};
}

}  // namespace

Rule arithmetic(std::string_view family, const std::string& type) {
  return {family, Rule::Takes::aligned,
          [type](const LayerCall& call) { return Result{joined(call, type)}; }};
}

Result concatenate(const LayerCall& call) {
  if (call.inputs.size() == 1) return {call.input()};
  const int rank = call.shape(call.inputs.front()).rank();
  ImportedLayer layer{.type = "concat", .inputs = call.inputs};
  if (const Index axis = call.axis(call["axis"].integer(), rank); axis != rank - 1)
    layer.attributes["axis"] = axis;
  return {call.add(std::move(layer))};
}

std::vector<Rule> merging_rules() {
  using enum Rule::Takes;
  return {arithmetic("Add", "add"),
          arithmetic("Subtract", "subtract"),
          arithmetic("Multiply", "multiply"),
          arithmetic("Maximum", "maximum"),
          arithmetic("Minimum", "minimum"),
          {"Average", aligned, average},
          {"Concatenate", aligned, concatenate},
          {"Dot", literal, dot}};
}

}  // namespace covey::keras
