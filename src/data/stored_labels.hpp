#pragma once

#include "base/index.hpp"
#include "data/arrays/stored_array.hpp"

/// Reading arrays of labels. Each of these refuses one that is not for exactly `count` images.
namespace covey {

/// From whole numbers of any type in a row or a column, or from one-hot rows or columns.
std::vector<Index> read_number_labels(const StoredArray& array, Index count);

std::vector<std::string> read_text_labels(const StoredArray& array, Index count);

std::vector<std::string> read_class_names(const StoredArray& array);

}  // namespace covey
