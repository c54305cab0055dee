#pragma once

#include <algorithm>
#include <optional>

#include "kernels/ops.hpp"

namespace covey::cpu {

/// The outputs that Winograd's method gives at once for such filters, if there is a method for
/// them. Their depth does not matter.
inline std::optional<Extent> winograd_tile(const Extent& kernel) {
  const auto [height, width, depth] = kernel;
  if (height == width && (width == 3 || width == 5)) return Extent{4, 4};
  if (height == 1 && (width == 3 || width == 5 || width == 7)) return Extent{1, 9 - width};
  return std::nullopt;
}

/// The tiles that cover one slice of each sample of a batch, numbered row by row.
struct Tiling {
  struct Place {
    Index sample, top, left;
  };

  Tiling(Index batch, const ImageShape& shape, const Extent& of_tile)
      : tile(of_tile),
        down(divide_up(shape.height, tile.height)),
        across(divide_up(shape.width, tile.width)),
        count(batch * down * across) {}

  Place place(Index number) const {
    return {number / (down * across), number / across % down * tile.height,
            number % across * tile.width};
  }

  void advance(Place& place) const {
    place.left += tile.width;
    if (place.left == tile.width * across) place = {place.sample, place.top + tile.height, 0};
    if (place.top == tile.height * down) place = {place.sample + 1, 0, 0};
  }

  /// Roughly the stretch of images of `size` that these tiles need and earlier ones did not.
  Range stretch(Range tiles, Index size) const {
    const Index each = size / count;
    const Index below = tile.height > 1 ? across : 0;
    return {(tiles.begin + below) * each, (tiles.end + below + below / 4) * each};
  }

  Extent tile;
  Index down, across, count;
};

/// The same tiles of some neighbouring slices, which go through the cache together. In a matrix
/// they are the rows, slice by slice.
struct TileBlock {
  Range tiles, slices;

  Index rows() const { return tiles.size() * slices.size(); }
};

/// Cuts the tiles of all slices into blocks. A patch serves several output slices, so the blocks of
/// a volume are deep rather than wide.
struct Blocking {
  Blocking(const Tiling& tiling, Index of_depth, Index rows)
      : plane(tiling.count),
        depth(of_depth),
        slices(divide_up(depth, divide_up(depth, std::max(kDeep, rows / plane)))),
        tiles(std::min(plane, std::max(kWide, rows / slices))) {}

  /// What threads share out: each tile of each stack of slices.
  Index count() const { return plane * divide_up(depth, slices); }

  /// The most rows that a block has, or that the patches have which filters of `taps` slices read.
  Index most_rows(Index taps = 1) const { return tiles * (slices + taps - 1); }

  /// The first block in a part of those.
  TileBlock first_in(Range part) const {
    const Index tile = part.begin % plane, slice = part.begin / plane * slices;
    return {{tile, std::min(plane, tile + std::min(tiles, part.size()))},
            {slice, std::min(depth, slice + slices)}};
  }

  static constexpr Index kDeep = 8, kWide = 6;
  Index plane, depth, slices, tiles;
};

}  // namespace covey::cpu
