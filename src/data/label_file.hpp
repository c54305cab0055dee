#pragma once

#include "data/arrays/stored_array.hpp"
#include "data/read_options.hpp"

/// Targets in a file of their own: --labels FILE[:NAME].
namespace covey {

/// The file that a value of --labels names, if there is one.
std::optional<std::string> labels_file(const std::string& labels);

/// The rest of that value, which may be empty.
std::string name_in_labels_file(const std::string& labels);

/// Adds the targets and any groups of that file, and has the options name them. Does nothing if
/// there is no such file, or if one of the arrays has the very name.
void add_label_file(std::vector<StoredArray>& arrays, ReadOptions& options);

}  // namespace covey
