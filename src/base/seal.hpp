#pragma once

#include <functional>
#include <string>
#include <string_view>

/// A table or a picture has no place to say who wrote it, so Covey puts a seal on such an output,
/// with the file's name and checksum. Any change breaks it, and makes the file the user's. The seal
/// is an extended attribute. On a file system that has none, it is the hidden file .NAME.covey.
namespace covey {

/// These are `write_atomically`. `kind` is a word for what the file holds.
void write_sealed(const std::string& path, std::string_view kind, std::string_view contents);
void write_sealed(const std::string& path, std::string_view kind,
                  const std::function<void(const std::string& partial)>& write);

/// For a file that is whole under the name `partial`, and is about to be renamed.
void put_seal(const std::string& path, std::string_view kind, const std::string& partial);

/// Whether there is a file that is as one of those left it.
bool is_sealed(const std::string& path, std::string_view kind);

}  // namespace covey
