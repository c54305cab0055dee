// Layers with several inputs.
#include <numeric>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

Value average(const LayerCall& call) {
  const Values& all = call.inputs;
  return std::accumulate(all.begin(), all.end(), Value(0)) / static_cast<double>(all.size());
}

Value of_length_one(const Value& x, Index axis) {
  constexpr double kLeastSquare = 1e-14;
  const Value square = reduce(tracing::Reduction::sum, x * x, {axis}, true);
  return x / activate("sqrt", maximum(square, kLeastSquare));
}

/// It sums along one axis of each input, and keeps the others of the first and then the second.
Value dot(const LayerCall& call) {
  const Dims axes = call["axes"].integers();
  if (call.inputs.size() != 2 || axes.empty()) refuse("it takes two inputs, and an axis of each");
  Values values = call.inputs;
  std::array<std::string, 2> letters{"nabcdefg", "nABCDEFG"};
  for (std::size_t i = 0; i < 2; ++i) {
    const Index axis = tracing::axis_within(axes[i % axes.size()], values[i].rank());
    letters[i].resize(values[i].rank());
    letters[i][axis] = 'k';
    if (call["normalize"].is_set()) values[i] = of_length_one(values[i], axis);
  }
  std::string kept = letters[0] + letters[1].substr(1);
  std::erase(kept, 'k');
  const Value y = einsum(fmt::format("{},{}->{}", letters[0], letters[1], kept), values);
  return y.rank() == 1 ? expand_dims(y, 1) : y;
}

}  // namespace

Rule arithmetic(std::string_view family, Value (*join)(const Value&, const Value&)) {
  return {family, Rule::Takes::aligned, [join](const LayerCall& call) {
            return std::accumulate(call.inputs.begin() + 1, call.inputs.end(), call.inputs[0],
                                   join);
          }};
}

Value concatenate(const LayerCall& call) { return concat(call.inputs, call.axes().front()); }

std::vector<Rule> merging_rules() {
  using enum Rule::Takes;
  return {arithmetic("Add", tracing::operator+),      arithmetic("Subtract", tracing::operator-),
          arithmetic("Multiply", tracing::operator*), arithmetic("Maximum", tracing::maximum),
          arithmetic("Minimum", tracing::minimum),    {"Average", aligned, average},
          {"Concatenate", aligned, concatenate},      {"Dot", literal, dot}};
}

}  // namespace covey::keras
