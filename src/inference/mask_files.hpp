#pragma once

#include <deque>

#include "base/write_guard.hpp"
#include "data/collections/collection.hpp"
#include "inference/trained_model.hpp"

namespace covey {

/// Where the masks of image files go, and who predicts them.
struct MaskJob {
  std::string folder;
  const std::deque<TrainedModel>& models;  ///< to average, each on this rank alone
  DataChoice data;
  Index batch_size = 1;
  WriteGuard guard;
};

/// Writes a mask for each of the chief's images, with its name and, where that can be, its
/// format. It has the size of the image, unless the model gives maps of another. Each rank takes
/// its share of the files from start to end. The collection is left with those that were predicted.
/// Collective.
void write_mask_files(const Group& group, Collection& images, const MaskJob& job, Log& log);

}  // namespace covey
