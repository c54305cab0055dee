#pragma once

#include <string>

#include "base/shape.hpp"

namespace covey {

/// A named tensor that belongs to a node.
struct Parameter {
  /// What it holds before training.
  struct Start {
    enum class Kind : std::uint8_t { constant, uniform, normal };

    Kind kind = Kind::constant;
    double scale = 0;  ///< the constant, the bound on either side of zero, or the deviation
  };

  std::string name;  ///< an operation says "weight", of which its graph makes "conv1.weight"
  Shape dims;        ///< in files, as PyTorch has them
  Start start;
  Shape filter;  ///< what one output reads; in memory its channels come last, and in files first
  bool is_statistic = false;  ///< it follows the data, and has no gradient
};

}  // namespace covey
