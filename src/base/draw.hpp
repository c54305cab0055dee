#pragma once

#include <cstdint>

namespace covey {

/// How one image is changed as it enters a batch: mirrored, shifted, then partly erased.
struct Distortion {
  std::int32_t flip = 0;  ///< left to right, if not zero
  std::int32_t down = 0;  ///< the shift in pixels; what it uncovers is black
  std::int32_t right = 0;
  std::int32_t erase_top = 0;  ///< a box that is set to zero after normalisation
  std::int32_t erase_left = 0;
  std::int32_t erase_height = 0;
  std::int32_t erase_width = 0;
};

/// One sample of a batch: all that a backend needs to know to assemble and score it.
struct Draw {
  std::int64_t row = 0;       ///< which of the stored samples
  std::int64_t position = 0;  ///< in the stream of samples; dropout is a function of it
  Distortion distortion;
};

}  // namespace covey
