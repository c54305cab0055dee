#pragma once

#include <cstdint>

namespace covey {

/// Where a pixel of a batch lies in its stored sample: at `matrix` times its own slice, row and
/// column, plus `shift`. Inputs are black beyond the sample's edge, and targets are ignored there.
struct Placement {
  static constexpr int kSlice = 0, kRow = 1, kColumn = 2, kAxes = 3;

  double matrix[kAxes][kAxes] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  double shift[kAxes] = {};
};

/// Where the pixels of a map lie on its input: along each axis, pixel i is at `first + step * i`.
struct PixelGrid {
  double step[Placement::kAxes] = {1, 1, 1};
  double first[Placement::kAxes] = {};
};

/// How one sample is changed as it enters a batch. Only the placement applies to its targets too;
/// the rest follows the normalisation of the input, in this order.
struct Distortion {
  Placement placement;
  float gain = 1;
  float offset = 0;
  float noise = 0;             ///< its standard deviation
  std::int32_t erase_top = 0;  ///< a box, through all slices, that is set to zero
  std::int32_t erase_left = 0;
  std::int32_t erase_height = 0;
  std::int32_t erase_width = 0;
};

/// One sample of a batch: all that a backend needs to know to assemble and score it.
struct Draw {
  std::int64_t row = 0;       ///< which of the stored samples
  std::int64_t position = 0;  ///< in the stream of samples; dropout and noise are functions of it
  Distortion distortion;
  std::int64_t partner = 0;  ///< another row, which makes up `partner_share` of input and targets
  double partner_share = 0;
};

}  // namespace covey
