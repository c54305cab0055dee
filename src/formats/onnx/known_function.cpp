#include "formats/onnx/known_function.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "graph/activation_kinds.hpp"

namespace covey::from_onnx {
namespace {

/// A layer's value from those of its first and its last input.
using Formula = std::function<double(double, double)>;

std::optional<double> sole_value(const ImportedParameter& parameter) {
  const std::vector<float>& values = parameter.array.values;
  const bool is_uniform = std::ranges::count(values, values.front()) == std::ssize(values);
  if (parameter.use != ImportedParameter::Use::constant || !is_uniform) return std::nullopt;
  return values.front();
}

Formula formula_of_activation(const Attributes& attributes) {
  const auto& name = std::get<std::string>(attributes.at("activation"));
  const auto function = std::ranges::find(kActivationKinds, name, &ActivationKind::name)->function;
  const double slope = attributes.contains("slope") ? std::get<double>(attributes.at("slope")) : 0;
  return [=](double x, double) { return op::evaluate(function.value(), x, slope).value; };
}

/// Null unless the layer does the same to each element.
Formula formula_of(const Layers& layers, int index) {
  const ImportedLayer* layer = layers.find(index);
  if (layer == nullptr) return {};
  if (layer->type == "activation") return formula_of_activation(layer->attributes);
  if (layer->type == "add") return std::plus();
  if (layer->type == "multiply") return std::multiplies();
  if (layer->type == "maximum") return [](double x, double y) { return std::max(x, y); };
  if (layer->type == "minimum") return [](double x, double y) { return std::min(x, y); };
  std::optional<double> factor, offset = 0;
  if (layer->type == "scale") factor = std::get<double>(layer->attributes.at("factor"));
  if (layer->type == "affine") {
    factor = sole_value(layer->parameters.at("weight"));
    offset = sole_value(layer->parameters.at("bias"));
  }
  if (!factor || !offset) return {};
  return [=](double x, double) { return *factor * x + *offset; };
}

/// Elementwise layers that all go back to one root.
struct Chain {
  const Layers& layers;
  std::map<int, Formula> steps;
  int root = 0;

  double operator()(double x) const {
    std::map<int, double> values{{root, x}};
    for (const auto& [index, formula] : steps) {
      const std::vector<int>& inputs = layers.find(index)->inputs;
      values[index] = formula(values.at(inputs.front()), values.at(inputs.back()));
    }
    return values.rbegin()->second;
  }

  /// To the rounding of constants in float32, from near zero to far beyond any kink.
  bool computes(op::Function function, double slope) const {
    const auto agrees = [&](double x) {
      const double exact = op::evaluate(function, x, slope).value;
      return std::abs((*this)(x)-exact) <=
             1e-6 * std::abs(exact) + 1e-7 * std::min(std::abs(x), 10.0);
    };
    constexpr double kRatio = 1.3;
    double x = 1e-3;
    while (x < 1e9 && agrees(x) && agrees(-x)) x *= kRatio;
    return x >= 1e9 && agrees(0);
  }

  std::optional<ImportedLayer> as_layer() const {
    const double slope = -(*this)(-1);
    for (const auto& [name, function, curves] : kActivationKinds) {
      if (!function || !computes(*function, slope)) continue;
      ImportedLayer layer{.type = "activation",
                          .inputs = {root},
                          .attributes = {{"activation", std::string(name)}}};
      if (function == op::Function::leaky_relu) layer.attributes["slope"] = slope;
      return layer;
    }
    return std::nullopt;
  }
};

}  // namespace

std::optional<ImportedLayer> as_known_function(const Layers& layers, int layer) {
  constexpr std::size_t kMostSteps = 10;
  Chain chain{layers};
  std::optional<ImportedLayer> longest;
  for (std::set open{layer}; chain.steps.size() < kMostSteps;) {
    const int latest = open.extract(std::prev(open.end())).value();
    chain.steps[latest] = formula_of(layers, latest);
    if (!chain.steps[latest]) break;
    open.insert(layers.find(latest)->inputs.begin(), layers.find(latest)->inputs.end());
    if (open.size() > 1 || chain.steps.size() == 1) continue;
    chain.root = *open.begin();
    if (const auto known = chain.as_layer()) longest = known;
  }
  return longest;
}

}  // namespace covey::from_onnx
