#include "model/model.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"

namespace covey {
namespace {

struct Builtin {
  std::string_view name, text;
};

constexpr std::array kBuiltins{
#include "builtin_models.inc"
};

}  // namespace

std::vector<std::string_view> builtin_models() {
  std::vector<std::string_view> names;
  names.reserve(kBuiltins.size());
  for (const Builtin& builtin : kBuiltins) names.push_back(builtin.name);
  return names;
}

ModelFile find_model(const std::string& name) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name == name) return {name, std::string(builtin.text)};
  }
  if (!exists(name) && name.find_first_of("./") == std::string::npos) {
    refuse("unknown model '{}'; did you mean '{}'? Give a .toml file or one of {}", name,
           nearest(name, builtin_models()), fmt::join(builtin_models(), ", "));
  }
  return {absolute_path(name), read_file(name, Toml::kMaxBytes)};
}

std::vector<int> named_layers(const Model& model, const std::vector<std::string>& names,
                              std::string_view option) {
  std::vector<int> found;
  for (const std::string& name : names) {
    std::vector<std::string_view> others{model.layers.back().name};
    const std::size_t before = found.size();
    for (int i = 0; i < std::ssize(model.layers); ++i) {
      const Layer& layer = model.layers[i];
      if (!layer.has_weights()) continue;
      others.push_back(layer.name);
      if (layer.name == name || layer.name.starts_with(name + '.')) found.push_back(i);
    }
    if (found.size() > before) continue;
    refuse("--{}: no layer with weights is called '{}'; did you mean '{}'?", option, name,
           nearest(name, others));
  }
  return found;
}

void freeze(Model& model, const std::vector<std::string>& names) {
  for (const int layer : named_layers(model, names, "freeze"))
    model.layers[layer].trainable = false;
}

void freeze_except(Model& model, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const std::vector<int> spared = named_layers(model, names, "freeze-except");
  for (int i = 0; Layer& layer : model.layers) {
    if (std::ranges::count(spared, i++) == 0 && layer.has_weights()) layer.trainable = false;
  }
}

Index multiply_adds(const Model& model, const Layer& layer) {
  if (const auto* conv = layer.as<layer::Conv>()) {
    return layer.shape.size() * conv->window.kernel.area() * model.input_of(layer).channels /
           conv->groups;
  }
  return layer.as<layer::Dense>() != nullptr ? layer.shape.size() * model.input_of(layer).size()
                                             : 0;
}

}  // namespace covey
