// Dropout, as an operator and as exporters spell it out for whole samples and channels.
#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

// Like a batch norm, it is active in training whichever mode it was exported in.
Activation dropout(Site& site) {
  const Activation& x = site.activation(0);
  const double rate = site.has(1) ? site.number(1) : site.real("ratio", 0.5);
  return rate == 0 ? x
                   : Activation{site.layers.add("dropout", {x.layer}, {{"rate", rate}}), x.view};
}

Noise uniform(const Site& site, const Dims& dims) {
  const double least = site.real("low", 0);
  if (site.real("high", 1) - least != 1) refuse("its random numbers are not those of a dropout");
  size_of(dims);
  return {dims, least};
}

Noise bernoulli(Site& site) {
  const Constant chances = site.constant(0);
  if (chances.values.empty() || !is_all(chances, chances.values.front()))
    refuse("its chances differ");
  return {.dims = chances.dims, .chance = chances.values.front()};
}

/// The Noise among the two inputs, which must be a mask or not, and the index of the other.
std::pair<Noise, std::size_t> noise_in(const Site& site, bool is_mask, bool may_be_second = false) {
  const std::size_t which = may_be_second && site.is<Noise>(1) ? 1 : 0;
  const auto* noise = std::get_if<Noise>(&site.value(which));
  if (noise == nullptr || noise->chance.has_value() != is_mask)
    refuse("it uses random numbers for something else than dropping activations");
  return {*noise, 1 - which};
}

Noise shift(Site& site) {
  auto [noise, other] = noise_in(site, false, true);
  noise.least += site.number(other);
  return noise;
}

Noise floor(Site& site) {
  const Noise noise = noise_in(site, false).first;
  return {.dims = noise.dims, .chance = noise.least};
}

Rule comparison(bool keeps_less) {
  return giving([keeps_less](Site& site) {
    const Noise noise = noise_in(site, false).first;
    const double below = site.number(1) - noise.least;
    return Noise{.dims = noise.dims, .chance = keeps_less ? below : 1 - below};
  });
}

Noise divide(Site& site) {
  Noise mask = noise_in(site, true).first;
  mask.factor /= site.number(1);
  return mask;
}

Activation masked(Site& site, const Activation& x, const Noise& mask) {
  const Dims all = site.dims(x);
  if (mask.dims.size() != all.size() || mask.dims.front() != all.front() ||
      broadcast_dims(all, mask.dims) != all)
    refuse("its mask is not drawn for each sample");
  Dims axes = all_axes(x.rank());
  std::erase_if(axes, [&](Index axis) { return mask.dims[axis + 1] == 1; });
  const Attributes rate{{"rate", 1 - *mask.chance}};
  Activation y = x;
  if (axes.empty() || mask.dims == all) {
    y = {site.layers.add(axes.empty() ? "drop_path" : "dropout", {x.layer}, rate), x.view};
  } else {
    const Placed rows = site.layers.as_rows(x, axes);
    y = rows.result(site.layers.add("drop_channels", {rows.layer}, rate));
  }
  // Evaluation takes the mask's mean, which is 1 unless the model leaves its scaling out.
  const double mean = mask.factor * *mask.chance;
  return std::abs(mean - 1) < 1e-6 ? y : scaled(site, y, mean);
}

Value multiply(Site& site) {
  auto [mask, other] = noise_in(site, true, true);
  if (site.is<Activation>(other)) return masked(site, site.activation(other), mask);
  mask.factor *= site.number(other);
  return mask;
}

}  // namespace

Rules dropout_rules() {
  return {{"Dropout", giving(dropout)},
          {"RandomUniformLike", giving([](Site& site) { return uniform(site, site.dims(0)); })},
          {"RandomUniform",
           giving([](Site& site) { return uniform(site, site.integers("shape", {})); })},
          {"Bernoulli", giving(bernoulli)}};
}

Rules noise_rules() {
  return {{"Add", giving(shift)},         {"Floor", giving(floor)},
          {"Less", comparison(true)},     {"LessOrEqual", comparison(true)},
          {"Greater", comparison(false)}, {"GreaterOrEqual", comparison(false)},
          {"Div", giving(divide)},        {"Mul", giving(multiply)}};
}

}  // namespace covey::from_onnx
