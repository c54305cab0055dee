#pragma once

#include <string>
#include <vector>

namespace covey {

/// What a folder holds, sorted by bytes, without what Linux, macOS or Windows would hide.
std::vector<std::string> visible_names(const std::string& folder);

std::string path_in(const std::string& folder, const std::string& name);

/// Refuses anything but a regular file, since opening a pipe could block for ever.
std::size_t file_size(const std::string& path);

}  // namespace covey
