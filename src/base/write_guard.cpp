#include "base/write_guard.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"

namespace covey {
namespace {

namespace fs = std::filesystem;

using FileId = std::pair<std::uint64_t, std::uint64_t>;

/// Of what a path leads to, through all its links.
std::optional<FileId> id_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

/// Folders are listed too, so that a link that leads back up is followed only once.
void add_contents(const std::string& folder, std::map<FileId, std::string>& files) {
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    const std::optional<FileId> id = id_of(entry.path());
    if (id && files.emplace(*id, entry.path()).second && is_folder(entry.path()))
      add_contents(entry.path(), files);
  }
}

void require_writable(const std::string& path, WriteGuard::Folders folders) {
  fs::path folder = fs::absolute(path).parent_path();
  while (folders == WriteGuard::Folders::made && !covey::exists(folder))
    folder = folder.parent_path();
  if (access((folder / ".").c_str(), W_OK) != 0)
    refuse("cannot write {}: {}", path, system_message(errno));
  if (is_folder(path)) refuse("cannot write {}: it is a folder", path);
}

}  // namespace

void WriteGuard::add_input(const std::string& path) {
  input_paths_.push_back(path);
  inputs_.reset();
}

void WriteGuard::add_inputs(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) add_input(path);
}

const WriteGuard::Inputs& WriteGuard::inputs() {
  if (inputs_) return *inputs_;
  Inputs& found = inputs_.emplace();
  for (const std::string& path : std::set(input_paths_.begin(), input_paths_.end())) {
    if (is_folder(path)) {
      add_contents(path, found.within_folders);
    } else if (const std::optional<FileId> id = id_of(path)) {
      found.named.emplace(*id, path);
    }
  }
  return found;
}

void WriteGuard::claim(const std::string& path, bool is_own, Folders folders) {
  require_writable(path, folders);
  if (exists(path)) check_replacing(path, is_own);
  const fs::path whole = fs::absolute(path);
  const auto [first, is_new] =
      claimed_.emplace(fs::weakly_canonical(whole.parent_path()) / whole.filename(), path);
  if (!is_new) refuse("two outputs would both be written to {}", first->second);
}

void WriteGuard::check_replacing(const std::string& path, bool is_own) {
  const auto refuse_among = [&, id = id_of(path)](const Files& files) {
    const auto input = id ? files.find(*id) : files.end();
    if (input == files.end()) return;
    refuse("writing {} would overwrite an input{}; choose another path", path,
           input->second == path ? "" : ", " + input->second);
  };
  refuse_among(inputs().named);
  if (!is_own) refuse_among(inputs().within_folders);
  if (!fs::is_regular_file(path)) refuse("cannot write {}: it is not a regular file", path);
  if (overwrite_ || fs::is_empty(path)) return;
  const bool was_used = is_origin(path);
  if (is_own && !was_used) return;
  refuse("{} would be replaced, but {}; choose another path, or {}", path,
         was_used ? "the run was made from it"
                  : "it is not an earlier output of this command, or has been changed since",
         way_on_);
}

bool WriteGuard::is_origin(const std::string& path) const {
  return std::ranges::any_of(origins_, [&](const auto& origin) {
    const auto& [source, time] = origin;
    const bool is_within = is_folder(source) && path_within(source, path);
    return is_within ? fs::last_write_time(path) < time : is_same_file(path, source);
  });
}

Option overwrite_option(bool& target) {
  return option::toggle("overwrite",
                        "Replace a file that Covey did not write, unless it is an input", target);
}

}  // namespace covey
