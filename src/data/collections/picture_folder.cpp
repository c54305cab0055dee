#include "data/collections/picture_folder.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "data/collections/file_table.hpp"
#include "data/collections/pairs.hpp"
#include "data/collections/pattern.hpp"
#include "data/collections/pattern_advice.hpp"
#include "data/collections/pattern_files.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"
#include "data/shards/shards.hpp"

namespace covey {
namespace {

using Paths = std::vector<std::string>;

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

/// Also of `seg_train` and `seg_test`, where only the word for the split tells folders apart.
std::string split_among(const std::string& name, const std::set<std::string>& folders) {
  if (std::string plain = split_of_folder(name); !plain.empty()) return plain;
  const auto [split, rest] = split_in_name(name);
  const bool has_twin = std::ranges::any_of(folders, [&](const std::string& other) {
    const auto [its_split, its_rest] = split_in_name(other);
    return its_rest == rest && its_split != split && its_split != "root";
  });
  return split != "root" && has_twin ? split : "";
}

/// The folder of each split. A lone `train` among other folders may also be a class of vehicles;
/// it is taken for one if it holds files itself.
std::map<std::string, std::string> split_folders(const std::string& root, const Paths& files) {
  std::set<std::string> tops, with_files;
  for (const std::string& path : files) {
    const std::string top = first_folder(path);
    if (top.empty()) continue;
    tops.insert(top);
    if (first_folder(path, top.size() + 1).empty()) with_files.insert(top);
  }
  std::map<std::string, std::string> folders;
  for (const std::string& top : tops) {
    const std::string split = split_among(top, tops);
    if (split.empty() || folders.emplace(split, top).second) continue;
    refuse("in {}, both '{}' and '{}' could be the split {}", root, folders.at(split), top, split);
  }
  if (folders.size() == 1 && tops.size() > 1 && with_files.contains(folders.begin()->second))
    folders.clear();
  return folders;
}

/// As `val/images` is not.
bool are_classes(const PictureFolder::Split& split) {
  const auto only = std::ranges::max(split.files, {}, &PictureFolder::File::class_name).class_name;
  const bool is_filler = role_of(only) == Role::inputs || !split_of_folder(only).empty() ||
                         lowercase(only) == "unknown" || lowercase(only).starts_with("unlabel");
  return !is_filler || std::ranges::any_of(split.files, [&](const PictureFolder::File& file) {
    return !file.class_name.empty() && file.class_name != only;
  });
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
  if (split.files.empty() || are_classes(split)) return split;
  for (PictureFolder::File& file : split.files) file.class_name.clear();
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

/// `within` is the folder, with its slash, that all the images are in.
PictureFolder arrange(const std::string& root, const std::string& within, const Paths& files) {
  Paths inner;
  for (const std::string& file : files) {
    if (file.starts_with(within)) inner.push_back(file.substr(within.size()));
  }
  const auto folders = split_folders(root, inner);
  PictureFolder found{root};
  if (folders.empty()) found.splits.push_back(split_in(root, "root", within, files));
  for (const char* name : {"train", "val", "test"}) {
    if (!folders.contains(name)) continue;
    found.splits.push_back(
        split_in(root, name, within + prefix_of(folders.at(name), inner), files));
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

/// Pictures beside the class folders belong to no class, and are left out like those beside the
/// splits.
void add_classes(const PictureFolder::Split& split, Collection& all, Paths& strays) {
  const auto is_loose = [](const PictureFolder::File& file) { return file.class_name.empty(); };
  const bool has_classes = !std::ranges::all_of(split.files, is_loose);
  for (const PictureFolder::File& file : split.files) {
    if (has_classes && is_loose(file)) {
      strays.push_back(file.path);
      continue;
    }
    all.names.push_back(file.path);
    all.splits.push_back(split.name);
    all.labels.push_back(file.class_name);
  }
}

}  // namespace

std::optional<PictureFolder> PictureFolder::find(const std::string& path,
                                                 const ReadOptions& options) {
  if (!is_folder(path)) return std::nullopt;
  const std::vector<StoredArray> arrays = open_arrays(path);
  const bool has_arrays = has_images(arrays, options);
  if (has_arrays && (!options.images.empty() || std::ranges::none_of(arrays, is_npy_file))) {
    return std::nullopt;
  }
  Paths files = files_within(path, !options.masks.empty() && path_within(path, options.masks)
                                       ? options.masks
                                       : options.output);
  if (std::ranges::count_if(files, is_shard) > std::ranges::count_if(files, has_picture_ending))
    return std::nullopt;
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
  const auto [within, masks] = take_masks(files);
  PictureFolder folder = arrange(path, within, files);
  folder.masks = masks;
  return folder;
}

Collection PictureFolder::collection(const ReadOptions& options) const {
  const std::string& mask_folder = options.masks;
  Collection all{.origin = root, .root = root};
  Paths left_out = strays;
  const bool has_masks = !masks.empty() || !mask_folder.empty();
  for (const Split& split : splits) {
    if (!has_masks) add_classes(split, all, left_out);
    for (const File& file : has_masks ? split.files : std::vector<File>()) {
      if (!has_picture_ending(file.path) && !is_picture(path_in(root, file.path))) continue;
      all.names.push_back(file.path);
      all.splits.push_back(split.name);
    }
  }
  if (!left_out.empty()) {
    all.warnings.push_back(
        fmt::format("left out {} in no {} of a split: {}", counted(std::ssize(left_out), "image"),
                    has_masks ? "folder of images" : "class folder", some_of(left_out, 3)));
  }
  if (has_masks) {
    mask_folder.empty() ? pair_with_masks(all, root, masks, options)
                        : pair_with_masks(all, mask_folder, files_within(mask_folder), options);
  } else if (!options.as_trained.is_early) {
    refuse_masks_among(all);
  }
  return all;
}

std::optional<Collection> collection_at(const std::string& path, const ReadOptions& options) {
  if (is_pattern(path) || is_pattern(options.masks)) {
    refuse_array_options(options, path);
    return collection_by_pattern(path, options);
  }
  const std::optional<PictureFolder> folder = PictureFolder::find(path, options);
  if (!options.masks.empty()) {
    if (is_same_file(path, options.masks))
      refuse("the masks need a folder or a pattern of their own");
    if (!folder) refuse("--masks goes with a folder of image files, which {} is not", path);
  }
  if (!folder) return std::nullopt;
  if (std::optional<Collection> found = collection_of_nnunet(path, options)) return found;
  Collection all = folder->collection(options);
  refuse_overlooked_table(all);
  return all;
}

void refuse_array_options(const ReadOptions& options, const std::string& pictures) {
  if (options.images.empty() && options.labels.empty() && options.layout.empty()) return;
  refuse("--images, --labels and --layout are for arrays, not for the image files of {}", pictures);
}

}  // namespace covey
