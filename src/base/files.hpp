#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace covey {

/// A whole file that the user named. Refuses one that is unreadable or larger than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);

/// After this, even across a crash, `path` holds either what it held before or all of `contents`.
void write_atomically(const std::string& path, std::string_view contents);

/// Fails with `path` and the cause in `errno`.
[[noreturn]] void cannot_write(const std::string& path);

/// Writes all of `contents`, or fails with `path` and the cause.
void write_all(int descriptor, std::string_view contents, const std::string& path);

/// The ending of the files that write_atomically leaves when it is killed.
inline constexpr std::string_view kPartialEnding = ".partial";

/// Refuses a path that no file can be made at, so that no work is wasted on it.
void require_writable(const std::string& path);

/// Refuses an --out that is the same file as `input`.
void require_not_input(const std::string& out, const std::string& input);

bool exists(const std::string& path);
bool is_folder(const std::string& path);
bool is_same_file(const std::string& one, const std::string& other);
/// The way from `folder` to `path`, if that is the folder or lies within it. Neither has to exist.
std::optional<std::string> path_within(const std::string& folder, const std::string& path);
std::string absolute_path(const std::string& path);

}  // namespace covey
