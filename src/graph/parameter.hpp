#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace covey {

/// A named tensor, which is the value of a node.
struct Parameter {
  /// What it holds before training.
  struct Start {
    enum class Kind : std::uint8_t { constant, uniform, normal };

    Kind kind = Kind::constant;
    double scale = 0;  ///< the constant, the bound on either side of zero, or the deviation
  };

  /// Another framework's layout: files hold an array of `dims`, whose transpose by `axes` has the
  /// values in PyTorch's order.
  struct Storage {
    Shape dims, axes;

    bool operator==(const Storage&) const = default;
  };

  std::string name;  ///< an operation says "weight", of which its graph makes "conv1.weight"
  Shape dims;        ///< as PyTorch has them
  Start start;
  Shape filter;  ///< what one output reads; in memory its channels come last, and in files first
  bool is_statistic = false;  ///< it follows the data, and has no gradient
  int output_axis = 0;        ///< the one of `dims` that follows the node's channels

  // What a model file may say besides.
  std::optional<Storage> storage;
  double l1 = 0, l2 = 0;   ///< training adds l1 |w| + l2 w^2 of each value to the loss
  bool is_frozen = false;  ///< even in a layer that is trained
  /// If there are any, it is no weight, and always holds these, over and over, in PyTorch's order.
  std::vector<float> constant;

  bool is_constant() const { return !constant.empty(); }
  /// Whether files have an array for it.
  bool is_stored() const { return !is_constant(); }
  /// As it lies in memory.
  Shape shape() const;
  /// In files.
  std::vector<std::size_t> array_dims() const;
  /// The one of those that follows the node's channels. Nothing if none does by itself.
  std::optional<int> array_output_axis() const;
};

/// For each element of the transpose by `axes` of an array of `dims`, its index in that array.
std::vector<Index> transposed_order(const Shape& dims, const Shape& axes);

}  // namespace covey
