/// Waiting for a file that another node writes.
#pragma once

#include <algorithm>
#include <filesystem>

namespace covey {

/// NFS remembers that a name was missing, but it looks again when its folder is listed.
inline bool is_listed(const std::filesystem::path& file) {
  std::error_code gone;
  const std::filesystem::directory_iterator entries(file.parent_path(), gone);
  return std::ranges::find(entries, file, &std::filesystem::directory_entry::path) != end(entries);
}

}  // namespace covey
