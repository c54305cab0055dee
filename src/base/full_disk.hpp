#pragma once

#include <functional>
#include <string>
#include <system_error>

/// A shared disk that is full may soon have room again, so these try again for some seconds.
namespace covey {

bool is_disk_full(int error);

/// Calls `attempt`, which sets errno if it fails.
bool outwait_full_disk(const std::function<bool()>& attempt);

/// Opens a file for writing, and makes it if need be. Gives -1, with errno, if that fails.
int create_file(const std::string& path, int flags);

/// Makes those above it too.
std::error_code create_folder(const std::string& path);

}  // namespace covey
