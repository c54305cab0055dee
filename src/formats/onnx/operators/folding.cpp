// Arithmetic on constants, with which exporters work out shapes.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "formats/onnx/constant.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

using Numbers = std::span<const double>;
using Formula = double (*)(Numbers);

/// Which operand's type the result has.
enum class Typed : std::uint8_t { as_first, as_last, as_truth };

Rule elementwise(std::size_t count, Formula formula, Typed typed = Typed::as_first) {
  return giving([=](Site& site) {
    std::vector<Constant> operands;
    while (operands.size() < count) operands.push_back(site.constant(operands.size()));
    if (site.input_count() > count) refuse("it has more than {} constant inputs", count);
    Constant result = combined(operands, formula);
    if (typed != Typed::as_last)
      result.is_whole = typed == Typed::as_truth || operands.front().is_whole;
    return rounded(result);
  });
}

Rule truth(std::size_t count, Formula formula) {
  return elementwise(count, formula, Typed::as_truth);
}

// A weight times a plain number can still be trained.
Values multiply(Site& site) {
  for (const std::size_t which : {0, 1}) {
    const auto* weight = std::get_if<Weight>(&site.value(which));
    const Dims other = site.dims(1 - which);
    if (weight == nullptr || size_of(other) != 1 || other.size() > weight->view.rank()) continue;
    const Constant number = site.constant(1 - which);
    if (number.source.empty() && number.values[0] != 0)
      return {Weight{weight->name, weight->array, weight->view, weight->factor * number.values[0]}};
  }
  return elementwise(2, [](Numbers x) { return x[0] * x[1]; })(site);
}

Values modulo(Site& site) {
  const Formula truncating = [](Numbers x) { return std::fmod(x[0], x[1]); };
  const Formula flooring = [](Numbers x) { return x[0] - x[1] * std::floor(x[0] / x[1]); };
  return elementwise(2, site.integer("fmod", 0) != 0 ? truncating : flooring)(site);
}

Constant clip(Site& site) {
  const double low = site.has(1) ? site.number(1) : site.real("min", -HUGE_VAL);
  const double high = site.has(2) ? site.number(2) : site.real("max", HUGE_VAL);
  return combined({site.constant(0)},
                  [&](Numbers x) { return std::min(std::max(x[0], low), high); });
}

Constant range(Site& site) {
  const double start = site.number(0), step = site.number(2);
  const Dims count =
      whole_numbers(Constant::real(std::max(0.0, std::ceil((site.number(1) - start) / step))));
  Constant result = blank(count, site.constant(0));
  for (double i = 0; double& value : result.values) value = start + step * i++;
  return result;
}

Constant product(Site& site) {
  Constant x = site.constant(0);
  if (x.dims.size() > 1) refuse("it multiplies along a constant of several axes");
  x.values = {std::reduce(x.values.begin(), x.values.end(), 1.0, std::multiplies())};
  x.dims = Dims(site.integer("keepdims", 1) != 0 ? x.dims.size() : 0, 1);
  return x;
}

/// The attribute `value`, and the plainer ones that may stand for it.
Value written_value(Site& site) {
  if (site.node.attributes.empty()) return Constant::real(0);
  const auto& [name, given] = *site.node.attributes.begin();
  if (given.tensor) return site.whole.tensors.read(*given.tensor);
  Constant numbers = Constant::list(given.integers);
  if (name.starts_with("value_float"))
    numbers = {{std::ssize(given.reals)}, {given.reals.begin(), given.reals.end()}, false};
  return viewed(numbers, View(numbers.dims).reshaped(name.ends_with('s') ? numbers.dims : Dims{}));
}

Constant written_constant(Site& site) {
  Constant numbers = site.inventory.constant(written_value(site));
  numbers.source.clear();
  return numbers;
}

// Some converters write all weights as such nodes.
Value constant(Site& site) {
  if (site.inventory.has_initializers()) return written_constant(site);
  Value value = written_value(site);
  if (auto* weight = std::get_if<Weight>(&value)) weight->name = site.node.outputs.front();
  return value;
}

Constant constant_of_shape(Site& site) {
  const Constant one = written_constant(site);
  return expanded(viewed(one, View(one.dims).reshaped({})), whole_numbers(site.constant(0)));
}

}  // namespace

Rules folding_rules() {
  return {
      {"Constant", giving(constant)},
      {"ConstantOfShape", giving(constant_of_shape)},
      {"Range", giving(range)},
      {"ReduceProd", giving(product)},
      {"Clip", giving(clip)},
      {"Mod", modulo},
      {"Add", elementwise(2, [](Numbers x) { return x[0] + x[1]; })},
      {"Sub", elementwise(2, [](Numbers x) { return x[0] - x[1]; })},
      {"Mul", multiply},
      {"Div", elementwise(2, [](Numbers x) { return x[0] / x[1]; })},
      {"Pow", elementwise(2, [](Numbers x) { return std::pow(x[0], x[1]); })},
      {"Max", elementwise(2, [](Numbers x) { return std::max(x[0], x[1]); })},
      {"Min", elementwise(2, [](Numbers x) { return std::min(x[0], x[1]); })},
      {"Neg", elementwise(1, [](Numbers x) { return -x[0]; })},
      {"Abs", elementwise(1, [](Numbers x) { return std::abs(x[0]); })},
      {"Sqrt", elementwise(1, [](Numbers x) { return std::sqrt(x[0]); })},
      {"Reciprocal", elementwise(1, [](Numbers x) { return 1 / x[0]; })},
      {"Floor", elementwise(1, [](Numbers x) { return std::floor(x[0]); })},
      {"Ceil", elementwise(1, [](Numbers x) { return std::ceil(x[0]); })},
      {"Round", elementwise(1, [](Numbers x) { return std::nearbyint(x[0]); })},
      {"Where", elementwise(
                    3, [](Numbers x) { return x[0] != 0 ? x[1] : x[2]; }, Typed::as_last)},
      {"Equal", truth(2, [](Numbers x) { return x[0] == x[1] ? 1.0 : 0; })},
      {"Less", truth(2, [](Numbers x) { return x[0] < x[1] ? 1.0 : 0; })},
      {"Greater", truth(2, [](Numbers x) { return x[0] > x[1] ? 1.0 : 0; })},
      {"LessOrEqual", truth(2, [](Numbers x) { return x[0] <= x[1] ? 1.0 : 0; })},
      {"GreaterOrEqual", truth(2, [](Numbers x) { return x[0] >= x[1] ? 1.0 : 0; })},
      {"Not", truth(1, [](Numbers x) { return 1 - x[0]; })},
      {"And", truth(2, [](Numbers x) { return std::min(x[0], x[1]); })},
      {"Or", truth(2, [](Numbers x) { return std::max(x[0], x[1]); })},
  };
}

}  // namespace covey::from_onnx
