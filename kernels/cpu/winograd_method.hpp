#pragma once

#include <optional>

#include "kernels/cpu/frame.hpp"

/// Winograd's method in the plane of height and width. Summed over the channels and over the
/// filter's slices, the points of all tiles make one matrix product for each point.
namespace covey::cpu {

/// Small grids of rows of channels, one after another.
struct Grids {
  float* first = nullptr;
  Index down = 0, across = 0, next = 0;
};

/// Takes `size.rows` grids to or from their points, in whole vectors.
using Transform = void (*)(const Grids& from, const Grids& to, Size size);

struct Method {
  Extent tile, taps;
  Transform patch_to_points, tile_to_points, filter_to_points, points_to_tile, points_to_filter;

  Index points_across() const { return tile.width + taps.width - 1; }
  Index points() const { return (tile.height + taps.height - 1) * points_across(); }
  /// Whether its products can be rounded to bf16, at an error of about 1%. Eight points lose far
  /// more.
  bool bears_bf16() const { return taps.height == 3; }
};

/// For such filters, if there is one. Their depth does not matter.
std::optional<Method> winograd_method(const Extent& kernel);

/// A matrix for each point, with a row for each tile or filter.
struct Points {
  Points(const Method& method, Index rows, Index channels)
      : pitch(pitch_for(channels)),
        // An odd number of cache lines spreads a column over all the sets of the cache.
        step(round_up(rows * pitch, 2 * kLine) + kLine),
        across(method.points_across()),
        size(method.points() * step) {}

  /// The points of the rows from this one on.
  Grids from(float* values, Index row) const {
    return {values + row * pitch, across * step, step, pitch};
  }

  Index pitch, step, across, size;
};

/// Moves the planes of a box between a tensor and their points, through a small frame. The
/// rows of points are the tiles of each plane, one plane after another.
class Tiler {
 public:
  /// For the tiles themselves.
  Tiler(const Method& method, const ImageShape& image, const Boxes& boxes, Index channels);
  /// For the patches that filters of `slices` read, which begin `padding` before the tiles.
  Tiler(const Method& method, const ImageShape& image, const Boxes& boxes, Index channels,
        Index slices, const Offset& padding);

  Index frame_size() const { return frame_.size(); }
  Index tiles_in_plane() const { return down_ * across_; }
  Index rows(Index samples) const { return samples * slices_ * tiles_in_plane(); }

  /// `also` is given each plane as well, if it is not null.
  void to_points(const Chain& from, const Box& box, Range channels, Canvas& canvas,
                 const Points& layout, float* points, Worker& worker,
                 const Chain* also = nullptr) const;
  void from_points(const Chain& to, const Box& box, Range channels, float* room,
                   const Points& layout, float* points, Worker& worker) const;
  void foresee(const Chain& chain, const Box& box, Range channels, Lookahead& ahead) const;

 private:
  Tiler(const Method& method, const ImageShape& image, const Boxes& boxes, Index channels,
        const Reach& reach, Index slices, Transform transform);

  template <class Visit>
  void for_each_part(const Box& box, const Visit& visit) const;
  Grids tiles_of(float* values, Index row) const;

  Method method_;
  Transform to_points_;
  Index slices_, down_, across_;
  Index rows_at_once_;  ///< of tiles, in a frame
  Frame plane_, frame_;
};

/// Of about so many tiles. A patch serves several slices, so those of a volume have one sample.
Boxes boxes_of_tiles(const Method& method, Index batch, const ImageShape& out, Index slices,
                     Index tiles, int threads);

}  // namespace covey::cpu
