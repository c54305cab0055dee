#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace covey {

/// What ranks do with an array that each of them has. A scatter and then a gather make a sum.
enum class Collective : std::uint8_t {
  sum,      ///< every rank gets all the sums
  scatter,  ///< each gets the sums in its own piece, and the rest of its array is spoilt
  gather,   ///< each hands its own piece to all the others
};

/// A rank's own piece of `size` values. The pieces are equal and whole cache lines, except that the
/// last also has what is left over.
constexpr Range piece_of(Index size, int rank, int ranks) {
  constexpr Index kLine = 16;
  const Index each = size / (kLine * ranks) * kLine;
  return {rank * each, rank + 1 == ranks ? size : (rank + 1) * each};
}

}  // namespace covey
