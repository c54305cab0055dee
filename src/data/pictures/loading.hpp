#pragma once

#include "data/dataset.hpp"
#include "data/pictures/picture_set.hpp"
#include "data/read_options.hpp"

namespace covey {

/// Image files to run a model on.
struct PictureChoice {
  std::vector<std::string> paths;   ///< of files and folders
  std::vector<std::string> splits;  ///< the first of these that a folder has is taken
  ReadOptions reading;
  std::string output;  ///< a file that is none of the images
  bool skip_bad = false;
  bool keeps_size = false;  ///< rather than take the model's
};

struct LoadedPictures {
  Dataset data;
  Index skipped = 0;
};

/// Prepares the images for a model with this input just as `covey pack` would, and holds them once
/// per node. Nothing if the choice is one file or folder of something else. Collective.
std::optional<LoadedPictures> load_pictures(const Group& group, const PictureChoice& choice,
                                            const Shape& input, const ReadingListener& listener);

}  // namespace covey
