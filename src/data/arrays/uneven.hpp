#pragma once

#include <vector>

#include "data/arrays/stored_array.hpp"

namespace covey {

/// Samples of differing sizes lie end to end in an array NAME of one axis. The array NAME_shapes
/// has a row with the sides of each.
inline constexpr const char* kShapesEnding = "_shapes";

/// Makes one array of each such pair.
void join_shapes(std::vector<StoredArray>& arrays);

/// Gives `take` each of these rows whole. They must be all, unless the array has `read_rows`.
void for_each_row(const StoredArray& array, Range rows,
                  const std::function<void(const StoredArray&)>& take);

/// An array with just one row, whose values it does not keep.
StoredArray row_in_memory(const StoredArray& like, const Shape& dims,
                          std::span<const std::byte> values);

/// Reads a box of an array that is all one sample, and has `read_box`.
void read_box_of_sample(const StoredArray& sample, const Box& box, std::span<std::byte> bytes);

}  // namespace covey
