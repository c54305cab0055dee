#include "data/pictures/picture_folder.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

using Paths = std::vector<std::string>;

/// Adds the files in `root`/`folder`, by their paths within `root`.
void walk(const std::string& root, const std::string& folder, Paths& files) {
  if (std::ranges::count(folder, '/') > PictureFolder::kMostDepth) {
    refuse("{} is more than {} folders deep; does a link lead back up?", path_in(root, folder),
           PictureFolder::kMostDepth);
  }
  for (const std::string& name : visible_names(path_in(root, folder))) {
    const std::string path = folder + name;
    is_folder(path_in(root, path)) ? walk(root, path + '/', files) : files.push_back(path);
  }
}

/// The first folder in a path from `start` on; empty if there is none.
std::string first_folder(const std::string& path, std::size_t start = 0) {
  const std::size_t slash = path.find('/', start);
  return slash == std::string::npos ? "" : path.substr(start, slash - start);
}

/// "train" for `Train`, `training_set`, `images-train` and so on, but not for `bullet_train`.
std::string split_of_folder(const std::string& name) {
  std::string word = lowercase(name);
  std::erase_if(word, [](char c) { return c == '_' || c == '-' || c == ' '; });
  for (const std::string_view filler : {"set", "data", "images", "imgs"}) {
    if (word.ends_with(filler)) word.resize(word.size() - filler.size());
    if (word.starts_with(filler)) word.erase(0, filler.size());
  }
  return split_called(word);
}

/// The folder of each split. A lone `train` among other folders may also be a class of vehicles;
/// it is taken for one if it holds files itself.
std::map<std::string, std::string> split_folders(const std::string& root, const Paths& files) {
  std::map<std::string, std::string> folders;
  bool has_others = false;
  bool holds_files = false;
  for (const std::string& path : files) {
    const std::string top = first_folder(path);
    const std::string split = split_of_folder(top);
    if (split.empty()) {
      has_others |= !top.empty();
    } else if (const std::string& known = folders.emplace(split, top).first->second; known != top) {
      refuse("in {}, both '{}' and '{}' could be the split {}", root, known, top, split);
    } else {
      holds_files |= first_folder(path, top.size() + 1).empty();
    }
  }
  if (folders.size() == 1 && has_others && holds_files) folders.clear();
  return folders;
}

PictureFolder::Split split_in(const std::string& root, const std::string& name,
                              const std::string& prefix, const Paths& files) {
  PictureFolder::Split split{name};
  for (const std::string& path : files) {
    if (path.starts_with(prefix)) split.files.push_back({path, first_folder(path, prefix.size())});
  }
  const auto is_loose = [](const PictureFolder::File& file) { return file.class_name.empty(); };
  if (!std::ranges::all_of(split.files, is_loose)) {
    std::erase_if(split.files, [&](const PictureFolder::File& file) {
      return is_loose(file) && !is_picture(path_in(root, file.path));
    });
  }
  return split;
}

/// Unpacking an archive often makes `train/train/`.
std::string prefix_of(const std::string& folder, const Paths& files) {
  const std::string once = folder + '/';
  const std::string twice = once + once;
  const bool is_doubled = std::ranges::all_of(files, [&](const std::string& path) {
    return !path.starts_with(once) || path.starts_with(twice);
  });
  return is_doubled ? twice : once;
}

PictureFolder arrange(const std::string& root, const Paths& files) {
  const auto folders = split_folders(root, files);
  PictureFolder found;
  if (folders.empty()) found.splits.push_back(split_in(root, "root", "", files));
  for (const char* name : {"train", "val", "test"}) {
    if (!folders.contains(name)) continue;
    found.splits.push_back(split_in(root, name, prefix_of(folders.at(name), files), files));
  }
  std::unordered_set<std::string_view> taken;
  for (const PictureFolder::Split& split : found.splits) {
    for (const PictureFolder::File& file : split.files) taken.insert(file.path);
  }
  for (const std::string& file : files) {
    if (taken.contains(file)) continue;
    (is_picture(path_in(root, file)) ? found.strays : found.others).push_back(file);
  }
  return found;
}

/// IDX and CIFAR files are always a data set, but anything may be left beside pictures as .npy.
bool is_npy_file(const StoredArray& array) { return lowercase(array.file).ends_with(".npy"); }

}  // namespace

std::optional<PictureFolder> PictureFolder::find(const std::string& path,
                                                 const ReadOptions& options,
                                                 const std::string& output) {
  if (!is_folder(path)) return std::nullopt;
  const std::vector<StoredArray> arrays = arrays_in_folder(path);
  const bool has_arrays = has_images(arrays, options);
  if (has_arrays && (!options.images.empty() || std::ranges::none_of(arrays, is_npy_file))) {
    return std::nullopt;
  }
  Paths files;
  walk(path, "", files);
  const auto picture = std::ranges::find_if(
      files, [&](const std::string& file) { return is_picture(path_in(path, file)); });
  if (picture == files.end()) return std::nullopt;
  if (has_arrays) {
    refuse(
        "{} holds both image files, such as {}, and arrays. Choose an array with --images, or "
        "move these away:{}",
        path, *picture, inventory(arrays));
  }
  refuse_array_options(options, path);
  std::erase_if(files, [&, name = output.substr(output.rfind('/') + 1)](const std::string& file) {
    return file.ends_with(name) && is_same_file(path_in(path, file), output);
  });
  return arrange(path, files);
}

void refuse_array_options(const ReadOptions& options, const std::string& pictures) {
  if (options.images.empty() && options.labels.empty() && options.layout.empty()) return;
  refuse("--images, --labels and --layout are for arrays, not for the image files of {}", pictures);
}

}  // namespace covey
