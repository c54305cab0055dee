#pragma once

#include <string>
#include <vector>

#include "base/property.hpp"
#include "base/shape.hpp"

namespace covey {

/// The most that a graph may ask for.
inline constexpr Index kMaxLength = Index{1} << 20;  ///< any one number
inline constexpr Index kMaxValues = Index{1} << 31;  ///< in a value's sample, or in all parameters

/// What an operation is made from. Whatever is wrong with it is refused with the place where its
/// attributes were written.
struct Declaration {
  const std::string& layer;
  const Property& attributes;  ///< a table
  std::vector<Shape> inputs;   ///< of one sample each
  int spatial_axes = 0;        ///< of the graph's input

  /// Null if there is no such attribute.
  const Property* find(std::string_view key) const { return attributes.find(key); }
  const Property& required(std::string_view key) const;
  double real(std::string_view key, double fallback) const;

  /// `problem` goes on from the layer's name: "needs a rate below 1".
  [[noreturn]] void reject(const std::string& problem) const;
};

}  // namespace covey
