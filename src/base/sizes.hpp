#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/shape.hpp"

namespace covey {

/// The sides of rows that differ in size, and that lie one after the other. All have one rank.
class Sizes {
 public:
  void add(const Shape& sides) {
    if (count() == 0) least_ = largest_ = sides;
    for (int axis = 0; axis < sides.rank(); ++axis) {
      sides_.push_back(static_cast<std::int32_t>(sides[axis]));
      least_[axis] = std::min(least_[axis], sides[axis]);
      largest_[axis] = std::max(largest_[axis], sides[axis]);
    }
    starts_.push_back(starts_.back() + sides.size());
  }

  Index count() const { return std::ssize(starts_) - 1; }
  Shape operator[](Index row) const {
    Shape sides = largest_;
    for (int axis = 0; axis < sides.rank(); ++axis) sides[axis] = sides_[row * sides.rank() + axis];
    return sides;
  }
  /// How many elements the rows before this one have.
  Index start(Index row) const { return starts_[row]; }
  /// Along each axis.
  const Shape& least() const { return least_; }
  const Shape& largest() const { return largest_; }

  /// Null if all are alike.
  std::shared_ptr<const Sizes> if_uneven() && {
    return least_ == largest_ ? nullptr : std::make_shared<const Sizes>(std::move(*this));
  }

 private:
  std::vector<std::int32_t> sides_;
  std::vector<Index> starts_{0};
  Shape least_, largest_;
};

}  // namespace covey
