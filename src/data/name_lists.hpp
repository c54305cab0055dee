#pragma once

#include <string>
#include <vector>

/// The lists of --images, --labels and --sample-weights.
namespace covey {

/// The names between its commas, of which some may be empty.
std::vector<std::string> names_in(const std::string& list);

/// The names of --labels or --sample-weights. The path of a single file may have commas.
std::vector<std::string> target_names_in(const std::string& list);
/// The files among those.
std::vector<std::string> target_files_in(const std::string& list);
/// The list, with paths that work from any directory.
std::string with_absolute_paths(const std::string& list);
/// The list with empty names in the place of those files.
std::string without_files(const std::string& list);

}  // namespace covey
