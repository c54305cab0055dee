#pragma once

#include "graph/term.hpp"

namespace covey {

/// Some of the places along one axis of a value: `count` of them, from `first` on.
struct Stretch {
  int axis = 0;
  Index first = 0, count = 0, step = 1;

  /// Whether it is enough neighbouring channels of each sample to be an op::Strip.
  bool is_strip_of(const Form& whole) const {
    return !whole.is_shared && axis == whole.shape.rank() - 1 && step == 1 &&
           count >= kLeastChannelsForStages;
  }

  /// A copy of what `whole` has there.
  Term taken_from(const Term& whole) const;
  /// The reverse. The rest of `whole` stays as it is.
  void put(const Term& part, const Term& whole) const;
  /// The same into zeros.
  Term among_zeros(const Term& part, Index length) const;
};

}  // namespace covey
