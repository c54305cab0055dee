#pragma once

#include <array>
#include <initializer_list>

#include "base/index.hpp"

namespace covey {

/// The sides of an array of any rank, the last varying fastest in memory. In the shape of a sample
/// that is the channels, and the axes before it are spatial: a series has one, an image two, and a
/// flat vector none.
class Shape {
 public:
  static constexpr int kMostAxes = 6;

  Shape() = default;  ///< of a single number
  explicit Shape(std::initializer_list<Index> sides) {
    for (const Index side : sides) append(side);
  }

  /// `rank` equal sides.
  static Shape filled(int rank, Index side) {
    Shape shape;
    while (shape.rank() < rank) shape.append(side);
    return shape;
  }

  int rank() const { return rank_; }
  Index operator[](int axis) const { return sides_[axis]; }
  Index& operator[](int axis) { return sides_[axis]; }
  const Index* begin() const { return sides_.data(); }
  const Index* end() const { return sides_.data() + rank_; }
  void append(Index side) { sides_.at(rank_++) = side; }

  /// The count of elements. As a double it cannot overflow, which suits checks of limits.
  template <class Number = Index>
  Number size() const {
    Number product = 1;
    for (const Index side : *this) product *= static_cast<Number>(side);
    return product;
  }

  Index channels() const { return rank_ == 0 ? 1 : sides_[rank_ - 1]; }
  Index pixels() const { return spatial().size(); }
  Shape spatial() const {
    Shape shape;
    for (int axis = 0; axis + 1 < rank_; ++axis) shape.append(sides_[axis]);
    return shape;
  }

  /// These sides and one more, as in `shape.spatial().with(channels)`.
  Shape with(Index side) const {
    Shape shape = *this;
    shape.append(side);
    return shape;
  }

  /// With sides of 1 in front, until it has at least `rank`.
  Shape widened(int rank) const {
    Shape shape = filled(rank - rank_, 1);
    for (const Index side : *this) shape.append(side);
    return shape;
  }

  /// In PyTorch's order.
  Shape channels_first() const {
    Shape shape{channels()};
    for (const Index side : spatial()) shape.append(side);
    return shape;
  }

  bool operator==(const Shape&) const = default;

 private:
  std::array<Index, kMostAxes> sides_{};
  int rank_ = 0;
};

}  // namespace covey
