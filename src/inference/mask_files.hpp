#pragma once

#include <string>

#include "base/write_guard.hpp"
#include "inference/predictor.hpp"

namespace covey {

/// Writes a mask into the folder for each of the pictures, with its name and, where that can be,
/// its format. It has the size of the image, unless the model gives maps of another. Collective.
void write_mask_files(const Group& group, Predictor& predictor, const PreparedPictures& pictures,
                      const Outputs& outputs, const std::string& folder, const WriteGuard& guard,
                      const ReadingProgress& progress);

}  // namespace covey
