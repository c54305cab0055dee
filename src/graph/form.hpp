#pragma once

#include "base/shape.hpp"

namespace covey {

/// What a node's value looks like.
struct Form {
  Shape shape;
  /// Whether there is one for the whole batch, which all ranks have. Else each sample has its own.
  bool is_shared = false;

  /// Of a tensor for so many samples.
  Index size(Index samples) const { return (is_shared ? 1 : samples) * shape.size(); }
  bool operator==(const Form&) const = default;
};

}  // namespace covey
