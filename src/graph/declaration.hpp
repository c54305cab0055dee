#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/property.hpp"
#include "base/shape.hpp"
#include "graph/form.hpp"

namespace covey {

/// The most that a graph may ask for.
inline constexpr Index kMaxLength = Index{1} << 20;  ///< any one number
inline constexpr Index kMaxValues = Index{1} << 31;  ///< in a value's sample, or in all parameters

/// What an operation is made from. Whatever is wrong with it is refused with the place where its
/// attributes were written.
struct Declaration {
  const std::string& layer;
  const Property& attributes;                  ///< a table
  std::vector<Shape> inputs;                   ///< of one sample each
  int spatial_axes = 0;                        ///< the most of the graph's inputs
  std::vector<std::string_view> types;         ///< of the nodes that give the inputs
  std::vector<bool> shared;                    ///< for each input; see Form
  std::vector<std::optional<double>> numbers;  ///< of the inputs that are one constant number
  Index batch = 1;                             ///< of all ranks together

  Form form(std::size_t input) const { return {inputs[input], shared[input]}; }

  /// Null if there is no such attribute.
  const Property* find(std::string_view key) const { return attributes.find(key); }
  const Property& required(std::string_view key) const;
  bool flag(std::string_view key) const { return find(key) != nullptr && find(key)->boolean(); }
  double real(std::string_view key, double fallback) const;

  /// `problem` goes on from the layer's name: "needs a rate below 1".
  [[noreturn]] void reject(const std::string& problem) const;
};

}  // namespace covey
