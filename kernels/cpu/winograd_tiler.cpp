#include "kernels/cpu/winograd_method.hpp"

namespace covey::cpu {
namespace {

Reach reach_of(const Method& method, const Offset& padding) {
  return {.least = {-padding.depth, -padding.height, -padding.width},
          .most = {-padding.depth, method.taps.height - 1 - padding.height,
                   method.taps.width - 1 - padding.width}};
}

/// So many that they stay in the first-level cache, unless each frame has a border to load again.
Index rows_at_once(Index down, Index row_size, const Reach& reach) {
  constexpr Index kNearFloats = 4096;
  Index rows =
      reach.most != reach.least ? down : std::clamp<Index>(kNearFloats / row_size, 1, down);
  while (down % rows != 0) --rows;
  return rows;
}

}  // namespace

Tiler::Tiler(const Method& method, const ImageShape& image, const Boxes& boxes, Index channels,
             const Reach& reach, Index slices, Transform transform)
    : method_(method),
      to_points_(transform),
      slices_(boxes.sides()[0] + slices - 1),
      down_(boxes.sides()[1] / method.tile.height),
      across_(boxes.sides()[2] / method.tile.width),
      rows_at_once_(rows_at_once(down_, across_ * method.tile.area() * channels, reach)),
      plane_(image, 1, {1, boxes.sides()[1], boxes.sides()[2]}, reach, 1),
      frame_(image, 1, {1, rows_at_once_ * method.tile.height, boxes.sides()[2]}, reach,
             pitch_for(channels)) {}

Tiler::Tiler(const Method& method, const ImageShape& image, const Boxes& boxes, Index channels)
    : Tiler(method, image, boxes, channels, {}, 1, method.tile_to_points) {}

Tiler::Tiler(const Method& method, const ImageShape& image, const Boxes& boxes, Index channels,
             Index slices, const Offset& padding)
    : Tiler(method, image, boxes, channels, reach_of(method, padding), slices,
            method.patch_to_points) {}

/// Calls `visit(the box of a frame, its first row of points)`.
template <class Visit>
void Tiler::for_each_part(const Box& box, const Visit& visit) const {
  const auto [front, top, left] = box.corner;
  Index first = 0;
  for (Index sample = box.samples.begin; sample < box.samples.end; ++sample) {
    for (Index slice = front; slice < front + slices_; ++slice) {
      for (Index row = 0; row < down_; row += rows_at_once_, first += rows_at_once_ * across_) {
        visit(Box{{sample, sample + 1}, {slice, top + row * method_.tile.height, left}}, first);
      }
    }
  }
}

Grids Tiler::tiles_of(float* values, Index row) const {
  return {values + frame_.distance({0, row * method_.tile.height, 0}), frame_.distance({0, 1, 0}),
          frame_.pitch(), method_.tile.width * frame_.pitch()};
}

void Tiler::to_points(const Chain& from, const Box& box, Range channels, Canvas& canvas,
                      const Points& layout, float* points, Worker& worker,
                      const Chain* also) const {
  for_each_part(box, [&](const Box& part, Index first) {
    frame_.fill(from, part, channels, canvas, worker);
    if (also != nullptr) frame_.drain(*also, part, channels, canvas.values, worker);
    for (Index row = 0; row < rows_at_once_; ++row) {
      to_points_(tiles_of(canvas.values, row), layout.from(points, first + row * across_),
                 {across_, channels.size()});
    }
  });
}

void Tiler::from_points(const Chain& to, const Box& box, Range channels, float* room,
                        const Points& layout, float* points, Worker& worker) const {
  for_each_part(box, [&](const Box& part, Index first) {
    for (Index row = 0; row < rows_at_once_; ++row) {
      method_.points_to_tile(layout.from(points, first + row * across_), tiles_of(room, row),
                             {across_, channels.size()});
    }
    frame_.drain(to, part, channels, room, worker);
  });
}

void Tiler::foresee(const Chain& chain, const Box& box, Range channels, Lookahead& ahead) const {
  const auto [front, top, left] = box.corner;
  for (Index sample = box.samples.begin; sample < box.samples.end; ++sample) {
    for (Index slice = front; slice < front + slices_; ++slice)
      plane_.foresee(chain, {{sample, sample + 1}, {slice, top, left}}, channels, ahead);
  }
}

Boxes boxes_of_tiles(const Method& method, Index batch, const ImageShape& out, Index slices,
                     Index tiles, int threads) {
  return {batch,
          out,
          triple_of(method.tile),
          tiles * method.tile.area(),
          threads,
          slices > 1 ? Boxes::Form::compact_in_one_sample : Boxes::Form::compact};
}

}  // namespace covey::cpu
