#include "model/parameters.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "model/layer_types.hpp"

namespace covey {
namespace {

constexpr Index kAlignment = 16;
constexpr std::array kRoleNames{"weight", "bias", "running_mean", "running_var"};

enum class Section : std::uint8_t { undecayed, decayed, frozen, statistics };

Section section_of(const Model& model, const Parameter& parameter) {
  if (parameter.role > Role::bias) return Section::statistics;
  if (!model.layers[parameter.layer].trainable) return Section::frozen;
  return parameter.dims.size() > 1 ? Section::decayed : Section::undecayed;
}

void declare(const Model& model, int index, std::vector<Parameter>& parameters) {
  const Layer& layer = model.layers[index];
  const auto add = [&](Role role, const std::vector<Index>& more_dims = {},
                       ImageShape filter = {}) {
    Parameter parameter{fmt::format("{}.{}", layer.name, kRoleNames[static_cast<int>(role)]),
                        index,
                        role,
                        {static_cast<std::size_t>(layer.shape.channels)},
                        filter};
    parameter.dims.insert(parameter.dims.end(), more_dims.begin(), more_dims.end());
    parameters.push_back(std::move(parameter));
  };
  if (const auto* conv = layer.as<layer::Conv>()) {
    const auto [height, width] = conv->window.kernel;
    const Index channels = model.input_of(layer).channels / conv->groups;
    add(Role::weight, {channels, height, width}, {height, width, channels});
    if (conv->bias) add(Role::bias);
  } else if (const auto* dense = layer.as<layer::Dense>()) {
    add(Role::weight, {dense->features.size()}, dense->features);
    if (dense->bias) add(Role::bias);
  } else if (layer.as<layer::BatchNorm>() != nullptr) {
    for (const Role role : {Role::weight, Role::bias, Role::running_mean, Role::running_var}) {
      add(role);
    }
  }
}

void draw_weights(const Layer& layer, const Parameter& parameter, const Parameter& weight,
                  const Random& random, std::span<float> flat) {
  const auto fan_in = static_cast<double>(weight.filter.size());
  const Index taps = layer.as<layer::Conv>() != nullptr ? weight.filter.pixels() : 1;
  const auto fan_out = static_cast<double>(layer.shape.channels * taps);
  if (layer.initializer != Initializer::pytorch && parameter.role == Role::bias) return;

  if (layer.initializer == Initializer::he) {
    for_each_element(parameter, [&](Index at, Index i) {
      const double radius = std::sqrt(-2 * std::log(1 - random.uniform(2 * i)));
      const double normal = radius * std::cos(2 * std::numbers::pi * random.uniform(2 * i + 1));
      flat[at] = static_cast<float>(normal * std::sqrt(2 / fan_in));
    });
    return;
  }
  const double bound = layer.initializer == Initializer::glorot ? std::sqrt(6 / (fan_in + fan_out))
                                                                : 1 / std::sqrt(fan_in);
  for_each_element(parameter, [&](Index at, Index i) {
    flat[at] = static_cast<float>(bound * (2 * random.uniform(i) - 1));
  });
}

}  // namespace

ParameterLayout::ParameterLayout(const Model& model) {
  for (int i = 0; i < std::ssize(model.layers); ++i) declare(model, i, parameters_);
  Index end = 0;
  const auto place = [&](Section section) {
    const Index begin = end;
    for (Parameter& parameter : parameters_) {
      if (section_of(model, parameter) != section) continue;
      double size = 1;
      for (const std::size_t dim : parameter.dims) size *= static_cast<double>(dim);
      if (static_cast<double>(end) + size >= kMaxValues) {
        refuse("{}: with {} the model passes the limit of {} parameters", model.file.name,
               parameter.name, with_commas(kMaxValues));
      }
      parameter.range = {end, end + static_cast<Index>(size)};
      end = round_up(parameter.range.end, kAlignment);
    }
    return Range{begin, end};
  };
  place(Section::undecayed);
  decayed_ = place(Section::decayed);
  place(Section::frozen);
  statistics_ = place(Section::statistics);
  fixed_ = {decayed_.end, end};
}

const Parameter* ParameterLayout::find(int layer, Role role) const {
  for (const Parameter& parameter :
       std::ranges::equal_range(parameters_, layer, {}, &Parameter::layer)) {
    if (parameter.role == role) return &parameter;
  }
  return nullptr;
}

Index ParameterLayout::count(std::optional<int> layer) const {
  Index total = 0;
  for (const Parameter& p : parameters_) {
    if (p.role <= Role::bias && p.layer == layer.value_or(p.layer)) total += p.range.size();
  }
  return total;
}

Index ParameterLayout::trained_count() const {
  Index total = 0;
  for (const Parameter& p : parameters_) total += p.range.end <= trained().end ? p.range.size() : 0;
  return total;
}

NamedArrays ParameterLayout::to_arrays(std::span<const float> flat,
                                       const std::string& suffix) const {
  NamedArrays arrays;
  for (const Parameter& parameter : parameters_) {
    if (parameter.range.end > std::ssize(flat)) continue;
    Array& array = arrays[parameter.name + suffix];
    array = {parameter.dims, std::vector<float>(parameter.range.size())};
    for_each_element(parameter, [&](Index at, Index i) { array.values[i] = flat[at]; });
  }
  return arrays;
}

void ParameterLayout::from_arrays(const NamedArrays& arrays, const std::string& source,
                                  std::span<float> flat, const std::string& suffix) const {
  require_fit(source, misfits(arrays, std::ssize(flat), suffix));
  for (const Parameter& parameter : parameters_) {
    if (parameter.range.end > std::ssize(flat)) continue;
    const std::vector<float>& values = arrays.at(parameter.name + suffix).values;
    for_each_element(parameter, [&](Index at, Index i) { flat[at] = values[i]; });
  }
}

std::vector<std::string> ParameterLayout::misfits(const NamedArrays& arrays, Index size,
                                                  const std::string& suffix) const {
  std::vector<std::string> problems;
  for (const Parameter& parameter : parameters_) {
    if (parameter.range.end > size) continue;
    const auto found = arrays.find(parameter.name + suffix);
    if (found == arrays.end()) {
      problems.push_back(fmt::format("{}{} is missing", parameter.name, suffix));
    } else if (found->second.dims != parameter.dims) {
      problems.push_back(fmt::format("{} is {}, but the model needs {}", found->first,
                                     found->second.dims, parameter.dims));
    }
  }
  return problems;
}

void require_fit(const std::string& source, const std::vector<std::string>& misfits) {
  if (misfits.empty()) return;
  refuse("{} does not fit the model:\n  {}", source, fmt::join(misfits, "\n  "));
}

std::vector<float> initial_parameters(const Model& model, const ParameterLayout& layout,
                                      std::uint64_t seed) {
  std::vector<float> flat(layout.size());
  for (const Parameter& parameter : layout.parameters()) {
    const Layer& layer = model.layers[parameter.layer];
    if (layer.as<layer::BatchNorm>() == nullptr) {
      const Random random = Random(seed, Purpose::weights)
                                .branch(parameter.layer)
                                .branch(static_cast<std::uint64_t>(parameter.role));
      draw_weights(layer, parameter, *layout.find(parameter.layer, Role::weight), random, flat);
    } else if (parameter.role == Role::weight || parameter.role == Role::running_var) {
      std::fill_n(flat.begin() + parameter.range.begin, parameter.range.size(), 1.0F);
    }
  }
  return flat;
}

}  // namespace covey
