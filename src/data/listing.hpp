#pragma once

#include <span>
#include <string>
#include <vector>

namespace covey {

/// What a folder holds, sorted by bytes, without what Linux, macOS or Windows would hide.
std::vector<std::string> visible_names(const std::string& folder);

/// The files at any depth of a folder, by their paths within it, in the same order. It leaves
/// out `output`, a file or a folder that is being written.
std::vector<std::string> files_within(const std::string& folder, const std::string& output = "");

/// Whether a path has one of these endings, in any letter case.
bool has_ending(const std::string& path, std::span<const std::string_view> endings);

std::string path_in(const std::string& folder, const std::string& name);

/// Refuses anything but a regular file, since opening a pipe could block for ever.
std::size_t file_size(const std::string& path);

}  // namespace covey
