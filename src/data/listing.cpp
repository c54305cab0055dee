#include "data/listing.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

bool is_hidden(const std::string& name) {
  constexpr std::array kLitter{"thumbs.db", "desktop.ini", "__macosx", "icon\r"};
  return name.starts_with('.') || std::ranges::count(kLitter, lowercase(name)) > 0;
}

void walk(const std::string& root, const std::string& folder, std::vector<std::string>& files) {
  constexpr int kMostDepth = 32;
  if (std::ranges::count(folder, '/') > kMostDepth) {
    refuse("{} is more than {} folders deep; does a link lead back up?", path_in(root, folder),
           kMostDepth);
  }
  for (const std::string& name : visible_names(path_in(root, folder))) {
    const std::string path = folder + name;
    if (!has_picture_ending(name))
      require_sound_link(path_in(root, path));  // those are named with the damaged ones
    is_folder(path_in(root, path)) ? walk(root, path + '/', files) : files.push_back(path);
  }
}

}  // namespace

std::vector<std::string> visible_names(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (std::string name = entry.path().filename(); !is_hidden(name)) names.push_back(name);
  }
  if (error) refuse("cannot read {}: {}", folder, error.message());
  std::ranges::sort(names);
  return names;
}

void require_sound_link(const std::string& path) {
  std::error_code error;
  if (exists(path)) return;
  const std::filesystem::path target = std::filesystem::read_symlink(path, error);
  if (!error)
    refuse("{} is a link to {}, which is not there; mend or remove it", path, target.string());
}

std::vector<std::string> files_within(const std::string& folder, const std::string& output) {
  std::vector<std::string> files;
  walk(folder, "", files);
  if (const auto out = output.empty() ? std::nullopt : path_within(folder, output);
      out && !out->empty()) {
    std::erase_if(files, [&](const std::string& file) { return (file + '/').starts_with(*out); });
  }
  return files;
}

bool has_ending(const std::string& path, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings, [lower = lowercase(path)](std::string_view ending) {
    return lower.ends_with(ending);
  });
}

std::string path_in(const std::string& folder, const std::string& name) {
  return std::filesystem::path(folder) / name;
}

std::size_t file_size(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) refuse("cannot read {}: {}", path, system_message(errno));
  if (!S_ISREG(status.st_mode)) refuse("{} is not a regular file", path);
  return static_cast<std::size_t>(status.st_size);
}

}  // namespace covey
