#pragma once

#include "data/collections/collection.hpp"
#include "data/collections/sample_files.hpp"
#include "data/image_form.hpp"
#include "data/read_options.hpp"
#include "data/review.hpp"

namespace covey {

/// What a look at a sample's files has found.
struct Finding {
  ImageForm form;  ///< once it is upright
  Turn turn;
  bool is_scan = false;
  Spacing spacing{};  ///< of a scan, once it is upright
  bool had_alpha = false, has_alpha_band = false;
  Index mask_channels = 0;
  ValueRange mask_range;
  bool is_mask_whole = true;
  bool has_mask_gaps = false;

  static Finding of(const Picture& image, const SampleFiles& files);
};

/// Reads the header of each image and all of each mask. If any is bad, or if bad ones are to be
/// skipped, it decodes the images too. Then it refuses all the bad ones by name, or leaves them out
/// with a warning. All ranks must have the collection; only the chief gets the findings, one for
/// each sample that is left. Collective.
std::vector<Finding> inspect(const Group& group, Collection& collection, const SampleFiles& files,
                             const ReadOptions& options);

/// Decodes all, and refuses those that are bad. Collective.
void name_damage(const Group& group, const Collection& collection, const SampleFiles& files,
                 const ReadingProgress& progress);

}  // namespace covey
