#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace covey {

/// A whole file that the user named. Refuses one that is unreadable or larger than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);

/// After this, even across a crash, `path` holds either what it held before or all of `contents`.
void write_atomically(const std::string& path, std::string_view contents);

/// The same, short of a crash of the machine, for a file that `write` makes under the name
/// `partial`.
void write_atomically(const std::string& path,
                      const std::function<void(const std::string& partial)>& write);

/// Makes a file with these contents.
void write_file(const std::string& path, std::string_view contents);
/// The same, and waits until they are on the disk. Messages call the file `name`.
void write_synced(const std::string& path, std::string_view contents, const std::string& name);

/// Fills `bytes` from this place of an open file, or refuses it as unreadable or cut short.
void read_at(int descriptor, std::size_t offset, std::span<std::byte> bytes,
             const std::string& path);
/// Writes them there, or fails with `path` and the cause.
void write_at(int descriptor, std::size_t offset, std::span<const std::byte> bytes,
              const std::string& path);

/// Fails with `path` and the cause in `errno`.
[[noreturn]] void cannot_write(const std::string& path);

/// Writes all of `contents`, or fails with `path` and the cause.
void write_all(int descriptor, std::string_view contents, const std::string& path);

/// The ending of the files that write_atomically leaves when it is killed.
inline constexpr std::string_view kPartialEnding = ".partial";

bool exists(const std::string& path);
/// False for anything but a regular file.
bool begins_with(const std::string& path, std::string_view opening);
bool is_folder(const std::string& path);
bool is_same_file(const std::string& one, const std::string& other);
/// The way from `folder` to `path`, if that is the folder or lies within it. Neither has to exist.
std::optional<std::string> path_within(const std::string& folder, const std::string& path);
std::string absolute_path(const std::string& path);
/// The last part of a path.
std::string file_name(const std::string& path);
/// "a/b" for a/b.png, and also for a/b.nii.gz.
std::string without_ending(const std::string& path);

}  // namespace covey
