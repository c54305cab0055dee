#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "base/shape.hpp"

namespace covey {

/// A part of an array.
struct Box {
  Shape start, sides;

  static Box all_of(const Shape& sides) { return {Shape::filled(sides.rank(), 0), sides}; }
  /// As far as it lies within an array of these sides, which may be not at all.
  Box within(const Shape& whole) const;

  /// Without its first axis.
  Box cross_section() const;

  bool operator==(const Box&) const = default;
};

/// Visits the runs of elements that a box has in an array, in their order.
void for_each_run(const Shape& whole, const Box& box, const std::function<void(Range)>& visit);

/// An array in an open file.
struct ArrayOnDisk {
  int descriptor;
  std::size_t offset;
  Shape sides;
  std::size_t element_bytes;
  const std::string& path;

  void read(const Box& box, std::span<std::byte> bytes) const;
};

}  // namespace covey
