#pragma once

#include <span>
#include <string>
#include <vector>

namespace covey {

/// What a folder holds, sorted by bytes, without what Linux, macOS or Windows would hide.
std::vector<std::string> visible_names(const std::string& folder);

/// Refuses a link that leads nowhere, since it may stand for a whole class.
void require_sound_link(const std::string& path);

/// The files at any depth of a folder, by their paths within it, in the same order. It leaves
/// out `output`, a file or a folder that is being written.
std::vector<std::string> files_within(const std::string& folder, const std::string& output = "");

/// Whether a path has one of these endings, in any letter case.
bool has_ending(const std::string& path, std::span<const std::string_view> endings);

std::string path_in(const std::string& folder, const std::string& name);

/// Refuses anything but a regular file, since opening a pipe could block for ever.
std::size_t file_size(const std::string& path);

}  // namespace covey
