#pragma once

#include "data/collections/collection.hpp"

/// Images and their masks, which have the same name before the ending.
#include "data/read_options.hpp"
namespace covey {

struct FoundMasks {
  std::string images;  ///< the one folder, with its slash, that their images are in; or empty
  std::vector<std::string> paths;
};

/// Takes out of the paths within a folder those of masks: the files in a folder such as `masks` or
/// `labels` that lies beside one such as `images`, at the top or in each split.
FoundMasks take_masks(std::vector<std::string>& files);

/// Gives each sample its mask among these paths within `folder`. See `leave_out_unpaired` for those
/// that are alone.
void pair_with_masks(Collection& images, const std::string& folder,
                     const std::vector<std::string>& masks, const ReadOptions& options);

/// Refuses the `problems` and the images that lack a mask, under a heading, or leaves those out if
/// bad files are skipped. A later split may have no masks at all.
void leave_out_unpaired(Collection& images, std::vector<std::string> problems, bool skips_bad,
                        const std::string& heading);

}  // namespace covey
