#include "data/collections/picture_choice.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/collections/pattern.hpp"
#include "data/collections/pattern_files.hpp"
#include "data/collections/picture_folder.hpp"
#include "data/listing.hpp"
#include "data/pictures/picture.hpp"

namespace covey {
namespace {

const PictureFolder::Split& chosen_split(const PictureFolder& folder,
                                         const std::vector<std::string>& preferred) {
  for (const std::string& name : preferred) {
    const auto found = std::ranges::find(folder.splits, name, &PictureFolder::Split::name);
    if (found != folder.splits.end()) return *found;
  }
  refuse("{} has no folder for the split '{}'", folder.root, preferred.front());
}

void add_folder(const PictureFolder& folder, const std::vector<std::string>& preferred,
                Collection& all) {
  const PictureFolder::Split& chosen = chosen_split(folder, preferred);
  for (const auto& file : chosen.files) all.names.push_back(path_in(folder.root, file.path));
  for (const auto& [name, files] : folder.splits) {
    if (name == chosen.name) continue;
    all.warnings.push_back(fmt::format("left out the {} of the split {} in {}; --split chooses",
                                       counted(std::ssize(files), "file"), name, folder.root));
  }
  if (!folder.masks.empty()) {
    all.warnings.push_back(fmt::format("left out {}, such as {}",
                                       counted(std::ssize(folder.masks), "mask"),
                                       path_in(folder.root, folder.masks.front())));
  }
  for (const std::string& file : folder.strays) {
    all.warnings.push_back(
        fmt::format("skipped: {} is outside the split {}; give it by its own name",
                    path_in(folder.root, file), chosen.name));
  }
  for (const std::string& file : folder.others) {
    all.warnings.push_back(fmt::format("skipped: {} is not an image", path_in(folder.root, file)));
  }
  all.skipped += std::ssize(folder.strays) + std::ssize(folder.others);
}

/// Those of one split, without their targets.
Collection without_targets(Collection all, const std::vector<std::string>& preferred) {
  const auto split = std::ranges::find_first_of(preferred, all.splits);
  if (split == preferred.end())
    refuse("{} has no files of the split '{}'", all.origin, preferred.front());
  const Index before = all.size();
  all.keep([&](Index sample) { return all.splits[sample] == *split; });
  if (all.size() < before)
    all.warnings.push_back(fmt::format("left out {} of other splits than {}; --split chooses",
                                       counted(before - all.size(), "sample"), *split));
  all.labels = all.masks = all.more_masks = all.groups = {};
  return all;
}

/// Nothing unless a pattern or nnU-Net's layout says what the samples are.
std::optional<Collection> by_patterns(const std::string& path, ReadOptions options) {
  options.has_spare_masks = true;
  if (is_pattern(path) || is_pattern(options.masks)) return collection_by_pattern(path, options);
  return options.as_trained.is_early ? std::nullopt : collection_of_nnunet(path, options);
}

}  // namespace

std::optional<Collection> choose_pictures(const Group& group, const std::vector<std::string>& paths,
                                          const std::vector<std::string>& splits,
                                          const ReadOptions& options) {
  const bool is_alone = paths.size() == 1;
  Collection all{.origin = some_of(paths, 1)};
  group.on_chief([&] {
    for (const std::string& path : paths) {
      if (std::optional<Collection> found = is_alone ? by_patterns(path, options) : std::nullopt) {
        all = without_targets(std::move(*found), splits);
      } else if (is_pattern(path)) {
        refuse("give the pattern {} by itself", path);
      } else if (const auto folder = PictureFolder::find(path, options)) {
        add_folder(*folder, splits, all);
      } else if (is_folder(path)) {
        if (!is_alone) refuse("the folder {} has no image files", path);
      } else if (!is_alone || is_picture(path)) {
        refuse_array_options(options, path);
        all.names.push_back(path);
      }
    }
    all.splits.assign(all.names.size(), "root");
  });
  return group.broadcast_value(all.names.empty()) ? std::nullopt : std::optional(std::move(all));
}

}  // namespace covey
