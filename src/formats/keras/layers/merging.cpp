// Layers with several inputs, and the operators + - * / between tensors and numbers.
#include <algorithm>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

std::vector<int> tensors_of(const LayerCall& call) {
  std::vector<int> tensors;
  for (const Value& operand : call.operands) {
    if (operand.number) refuse("it takes tensors, and no number");
    tensors.push_back(operand.layer);
  }
  if (tensors.empty()) refuse("it has no input");
  return tensors;
}

int joined(const LayerCall& call, const std::string& type, const std::vector<int>& tensors) {
  return tensors.size() == 1 ? tensors.front() : call.add({.type = type, .inputs = tensors});
}

/// A tensor and a number, in either order.
struct Mixed {
  int tensor;
  double number;
  bool is_number_first;
};

std::optional<Mixed> as_mixed(const LayerCall& call) {
  if (call.operands.size() != 2) return std::nullopt;
  const Value &first = call.operands[0], &second = call.operands[1];
  if (first.number && !second.number) return Mixed{second.layer, *first.number, true};
  if (second.number && !first.number) return Mixed{first.layer, *second.number, false};
  return std::nullopt;
}

Value add(const LayerCall& call) {
  if (const auto mixed = as_mixed(call)) return {call.scaled(mixed->tensor, {1}, {mixed->number})};
  return {joined(call, "add", tensors_of(call))};
}

Value subtract(const LayerCall& call) {
  if (const auto mixed = as_mixed(call)) {
    const double sign = mixed->is_number_first ? -1 : 1;
    return {call.scaled(mixed->tensor, {sign}, {-sign * mixed->number})};
  }
  const std::vector<int> tensors = tensors_of(call);
  if (tensors.size() != 2) refuse("it takes two inputs");
  return {joined(call, "add", {tensors[0], call.scaled(tensors[1], {-1})})};
}

Value multiply(const LayerCall& call) {
  if (const auto mixed = as_mixed(call)) return {call.scaled(mixed->tensor, {mixed->number})};
  return {joined(call, "multiply", tensors_of(call))};
}

Value divide(const LayerCall& call) {
  const auto mixed = as_mixed(call);
  if (!mixed || mixed->is_number_first || mixed->number == 0)
    refuse("Covey divides only by a number other than 0");
  return {call.scaled(mixed->tensor, {1 / mixed->number})};
}

Value average(const LayerCall& call) {
  const std::vector<int> tensors = tensors_of(call);
  return {call.scaled(joined(call, "add", tensors), {1 / static_cast<double>(tensors.size())})};
}

Value maximum(const LayerCall& call) { return {joined(call, "maximum", tensors_of(call))}; }
Value minimum(const LayerCall& call) { return {joined(call, "minimum", tensors_of(call))}; }

/// Along another axis than the last, it and all after it become the channels for a moment.
Value concatenate(const LayerCall& call) {
  std::vector<int> tensors = tensors_of(call);
  const Shape first = call.shape(tensors.front());
  const int axis = call.axis(call["axis"], first.rank());
  if (axis == first.rank() - 1) return {joined(call, "concat", tensors)};
  std::vector<Index> sides(first.begin(), first.end());
  sides[axis] = -1;
  for (int& tensor : tensors)
    tensor = call.reshaped(tensor, {sides.begin(), sides.begin() + axis + 1});
  return {call.reshaped(joined(call, "concat", tensors), sides)};
}

/// Keras 2 wraps TensorFlow's functions in this layer, and stores only their names.
Value tensorflow_operator(const LayerCall& call) {
  const std::string name = call["function"].text();
  if (name == "__operators__.add" || name == "math.add") return add(call);
  if (name == "math.subtract") return subtract(call);
  if (name == "math.multiply") return multiply(call);
  if (name == "math.truediv" || name == "math.divide") return divide(call);
  refuse("it calls tf.{:.80}, but Covey has only + - * and /", name);
}

}  // namespace

std::vector<Rule> merging_rules() {
  return {{"Add", add},
          {"Subtract", subtract},
          {"Multiply", multiply},
          {"Divide", divide},
          {"TrueDivide", divide},
          {"Average", average},
          {"Maximum", maximum},
          {"Minimum", minimum},
          {"Concatenate", concatenate},
          {"TFOpLambda", tensorflow_operator}};
}

}  // namespace covey::keras
