#include "data/foreground.hpp"

#include <algorithm>
#include <numeric>

namespace covey {
namespace {

/// Divides a mask into pieces of whole lines, which follow each other in its memory.
struct Pieces {
  Shape sides;
  int axis = std::max(0, sides.rank() - 2);  ///< that they divide. Each lies within one slice.
  Index line = sides.rank() > 1 ? sides[sides.rank() - 1] : 1;
  Index lines = divide_up(Index{1} << 12, line);
  Index in_slice = divide_up(sides[axis], lines);

  Index count() const { return in_slice * (axis > 0 ? sides[0] : 1); }
  Index with(Index pixel) const {
    return pixel / line / sides[axis] * in_slice + pixel / line % sides[axis] / lines;
  }
  Index start(Index piece) const {
    return (piece / in_slice * sides[axis] + piece % in_slice * lines) * line;
  }

  Box box(Index piece) const {
    Box box = Box::all_of(sides);
    box.start[0] = piece / in_slice;
    box.sides[0] = 1;
    box.start[axis] = piece % in_slice * lines;
    box.sides[axis] = lines;
    return box.within(sides);
  }
};

}  // namespace

// Thick slabs spare a compressed file from unpacking each of its chunks many times.
std::vector<Index> Foreground::totals_of(Index row) const {
  constexpr Index kSlabPixels = 1 << 21;
  const Pieces pieces{masks_.shape_of(row).spatial()};
  const Index plane = pieces.sides.size() / pieces.sides[0];
  std::vector<Index> totals(pieces.count());
  Box slab = Box::all_of(pieces.sides);
  for (slab.sides[0] = divide_up(kSlabPixels, plane); slab.start[0] < pieces.sides[0];
       slab.start[0] += slab.sides[0]) {
    for (const Index pixel : pixels_(masks_.part(row, slab.within(pieces.sides))))
      ++totals[pieces.with(slab.start[0] * plane + pixel)];
  }
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  return totals;
}

std::optional<Index> Foreground::find(Index row, double how_far) {
  const std::scoped_lock lock(mutex_);
  std::vector<Index> passing;
  std::vector<Index>& totals = row < masks_.count ? totals_[row] : passing;
  if (totals.empty()) totals = totals_of(row);
  if (totals.back() == 0) return std::nullopt;

  const Pieces pieces{masks_.shape_of(row).spatial()};
  const auto place = static_cast<Index>(how_far * static_cast<double>(totals.back()));
  const Index piece = std::ranges::upper_bound(totals, place) - totals.begin();
  const Index before = piece > 0 ? totals[piece - 1] : 0;
  return pieces.start(piece) + pixels_(masks_.part(row, pieces.box(piece))).at(place - before);
}

}  // namespace covey
