#pragma once

#include "data/collections/collection.hpp"

/// Images and their masks, which have the same name before the ending.
namespace covey {

struct FoundMasks {
  std::string images;  ///< the one folder, with its slash, that their images are in; or empty
  std::vector<std::string> paths;
};

/// Takes out of the paths within a folder those of masks: the files in a folder such as `masks` or
/// `labels` that lies beside one such as `images`, at the top or in each split.
FoundMasks take_masks(std::vector<std::string>& files);

/// Gives each sample its mask among these paths within `folder`. A split may have none at all. Any
/// other image or mask that is alone is refused by name, unless bad files are skipped.
void pair_with_masks(Collection& images, const std::string& folder,
                     const std::vector<std::string>& masks, bool skips_bad);

}  // namespace covey
