#include "data/collections/pairs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/collections/pattern_advice.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

using Paths = std::vector<std::string>;

/// The Medical Segmentation Decathlon calls its folders `imagesTr` and `labelsTr`.
Role role_of_folder(std::string name) {
  if (name.ends_with("Tr")) name.resize(name.size() - 2);
  constexpr std::array kForMasks{"annotations", "gt", "groundtruth", "segmentations"};
  if (std::ranges::count(kForMasks, lowercase(name)) > 0) return Role::targets;
  return split_in_name(name).second.find('_') == std::string::npos ? role_of(name) : Role::unknown;
}

/// What an image and its mask have in common: the path without its ending, and without the words
/// that tell the one from the other.
std::string key_of(const std::string& path) {
  std::string key;
  for (const std::string folder : std::filesystem::path(path).parent_path()) {
    const std::string split = split_in_name(folder).first;
    if (role_of_folder(folder) == Role::unknown) {
      key += folder + '/';
    } else if (split != "root") {
      key += split + '/';
    }
  }
  return composed(key + without_ending(file_name(path)));
}

/// The folder, with its slash, that is called for this role and is the first or second in a path.
std::optional<std::string> folder_for(Role role, const std::string& path) {
  for (std::size_t start = 0, level = 0; level < 2; ++level) {
    const std::size_t slash = path.find('/', start);
    if (slash == std::string::npos) break;
    if (role_of_folder(path.substr(start, slash - start)) == role) return path.substr(0, slash + 1);
    start = slash + 1;
  }
  return std::nullopt;
}

std::map<std::string, std::string> by_key(const std::string& folder, const Paths& files) {
  std::map<std::string, std::string> keyed;
  for (const std::string& file : files) {
    const std::string path = path_in(folder, file);
    if (!has_picture_ending(path) && !is_picture(path)) continue;
    const auto [known, is_new] = keyed.emplace(key_of(file), path);
    if (!is_new)
      refuse("{} and {} have the same name, so they cannot be paired", known->second, path);
  }
  return keyed;
}

}  // namespace

FoundMasks take_masks(Paths& files) {
  std::map<std::string, std::pair<std::optional<std::string>, bool>> known;  // by parent folder
  const auto look_up = [&](const std::string& file) -> const auto& {
    const auto [place, is_new] = known.try_emplace(file.substr(0, file.rfind('/') + 1));
    if (is_new)
      place->second = {folder_for(Role::inputs, file), folder_for(Role::targets, file).has_value()};
    return place->second;
  };
  std::set<std::string> image_folders;
  FoundMasks found;
  for (const std::string& file : files) {
    const auto& [images, is_mask] = look_up(file);
    if (is_mask && has_picture_ending(file)) found.paths.push_back(file);
    if (images && !is_mask) image_folders.insert(*images);
  }
  if (image_folders.empty() || found.paths.empty()) return {};
  std::erase_if(files, [&](const std::string& file) { return look_up(file).second; });
  if (image_folders.size() == 1) found.images = *image_folders.begin();
  return found;
}

void pair_with_masks(Collection& images, const std::string& folder, const Paths& masks,
                     const ReadOptions& options) {
  by_key(images.root, images.names);  // refuses twins
  std::map<std::string, std::string> unused = by_key(folder, masks);
  for (const std::string& name : images.names) {
    const auto mask = unused.extract(key_of(name));
    images.masks.push_back(mask ? mask.mapped() : "");
  }
  Paths alone;
  for (const auto& [key, path] : unused) {
    if (!options.has_spare_masks) alone.push_back(path + " has no image");
  }
  std::string heading = "an image and its mask need the same name before the ending";
  if (std::ranges::all_of(images.masks, &std::string::empty)) {
    Paths own, theirs;
    for (Index i = 0; i < images.size(); ++i) own.push_back(images.path(i));
    for (const auto& [key, path] : unused) theirs.push_back(path);
    heading += ". " + patterns_for(own, theirs).value_or(Patterns::example()).advice() +
               "\nThese are alone";
  }
  leave_out_unpaired(images, alone, options.skips_bad, heading);
}

void leave_out_unpaired(Collection& images, Paths problems, bool skips_bad,
                        const std::string& heading) {
  std::set<std::string> splits_with_masks;
  for (Index i = 0; i < images.size(); ++i) {
    if (images.has_mask(i)) splits_with_masks.insert(images.splits[i]);
  }
  const auto is_paired = [&](Index i) {
    return images.masks.empty() || images.has_mask(i) ||
           (images.splits[i] != images.splits[0] && !splits_with_masks.contains(images.splits[i]));
  };
  Paths alone;
  for (Index i = 0; i < images.size(); ++i) {
    if (!is_paired(i)) alone.push_back(images.path(i) + " has no mask");
  }
  std::ranges::move(problems, std::back_inserter(alone));
  if (alone.empty()) return;
  const bool has_pairs = images.masks.empty() || !splits_with_masks.empty();
  if (!skips_bad || !has_pairs)
    refuse("{}{}:{}", heading,
           has_pairs ? " (covey pack --skip-bad leaves out those that are alone)" : "",
           in_lines(alone));
  for (const std::string& one : alone) images.warnings.push_back("skipped: " + one);
  images.skipped += std::ssize(alone);
  images.keep(is_paired);
}

}  // namespace covey
