#pragma once

#include "base/shape.hpp"
#include "data/arrays/stored_array.hpp"

/// Reading arrays of labels. Each of these refuses one that is not for exactly `count` images.
namespace covey {

/// Whether its header alone shows that it has one whole number or string for each sample.
bool are_plain_labels(const StoredArray& array);

/// From whole numbers of any type in a row or a column, or from one-hot rows or columns.
std::vector<Index> read_number_labels(const StoredArray& array, Index count);

std::vector<std::string> read_text_labels(const StoredArray& array, Index count);

/// Numbers or strings, as text.
std::vector<std::string> read_groups(const StoredArray& array, Index count);

/// For targets that suit no task on so many inputs of this shape, whose maps have `sides`.
[[noreturn]] void refuse_misfit(const StoredArray& targets, Index count, const Shape& input,
                                const Shape& sides);

std::vector<std::string> read_class_names(const StoredArray& array);

}  // namespace covey
