#pragma once

#include "graph/term.hpp"

namespace covey {

/// Some of the places along one axis of a value: `count` of them, from `first` on.
struct Stretch {
  int axis = 0;
  Index first = 0, count = 0, step = 1;

  /// A copy of what `whole` has there.
  Term taken_from(const Term& whole) const;
  /// The reverse. The rest of `whole` stays as it is.
  void put(const Term& part, const Term& whole) const;
  /// The same into zeros.
  Term among_zeros(const Term& part, Index length) const;
};

}  // namespace covey
