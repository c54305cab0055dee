#pragma once

#include <span>

#include "base/toml.hpp"
#include "model/model.hpp"

namespace covey {

/// The most that a model file may ask for.
inline constexpr Index kMaxLength = Index{1} << 20;  ///< any one number
inline constexpr Index kMaxValues = Index{1} << 31;  ///< in a layer's output, or in all weights
inline constexpr std::size_t kMaxLayers = 4096;

/// One layer's table in a model file, and what it can refer to.
struct Definition {
  const Toml& table;
  const std::string& name;
  std::vector<ImageShape> inputs;
  std::optional<Index> classes;
};

struct LayerType {
  struct Defined {
    layer::Kind kind;
    ImageShape shape;
  };

  std::string_view name;
  std::vector<std::string_view> keys;  ///< besides those that every layer takes
  Defined (*define)(const Definition&);
  bool joins = false;  ///< it reads several layers rather than one
};

std::span<const LayerType> layer_types();

}  // namespace covey
