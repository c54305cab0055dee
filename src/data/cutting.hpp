#pragma once

#include <functional>

#include "data/framing.hpp"
#include "data/map_geometry.hpp"
#include "data/sample_set.hpp"

namespace covey {

/// What a model's targets are to its leading input.
struct TargetMaps {
  MapGeometries geometries;  ///< for each of them, if it is a map
  bool can_be_missing =
      true;  ///< as they are beyond a sample's edge; a model's own loss knows no such thing
};

/// How rows of one size are made of samples of any. A row is a box of some sample, and is resized
/// if that has other sides than the frame. Beyond a sample's edge inputs are black, and targets are
/// missing.
struct Cutting {
  Shape frame;  ///< the spatial sides of the leading input
  TargetMaps maps;
  bool may_pad = false;
  Resize resize = Resize::stretch;
  /// Any thread may call these.
  std::function<Index(Index)> row_of;
  std::function<Box(Index)> box_of;
};

/// Its fields cut their rows as those are read, and read no more of a sample than they must.
SampleSet cut_from(const SampleSet& whole, const Cutting& cutting);

/// The same samples, each resized whole as it is read.
SampleSet framed(const SampleSet& data, const Shape& frame, Resize resize, const TargetMaps& maps);

/// Refuses samples of differing sizes whose fields do not have the sides that belong together.
void require_matching_sides(const SampleSet& data, const TargetMaps& maps);

}  // namespace covey
