#pragma once

#include <algorithm>

#include "base/index.hpp"

namespace covey::cpu {

/// The floats in a cache line, and in the widest vector.
inline constexpr Index kLine = 16;

/// Rows of values that begin `pitch` apart.
template <class T>
struct RowsOf {
  T* first = nullptr;
  Index pitch = 0;

  RowsOf from(Index row, Index column = 0) const { return {first + row * pitch + column, pitch}; }
  operator RowsOf<const T>() const { return {first, pitch}; }
};
using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

/// Of a block of such rows.
struct Size {
  Index rows = 0, width = 0;
};

/// For rows that are worked on in whole vectors. Those that lie a multiple of 512 bytes apart would
/// all want the same few sets of the cache.
constexpr Index pitch_for(Index width) {
  const Index pitch = round_up(width, kLine);
  return pitch % (8 * kLine) == 0 ? pitch + kLine : pitch;
}

/// Some channels in pieces of about equal size. All but the last are whole cache lines.
class Pieces {
 public:
  Pieces(Range all, Index most)
      : all_(all),
        width_(std::min(all.size(),
                        round_up(divide_up(all.size(), divide_up(all.size(), most)), kLine))) {}

  Index count() const { return divide_up(all_.size(), width_); }
  /// Of the widest.
  Index width() const { return width_; }
  Range operator[](Index i) const {
    return {all_.begin + i * width_, std::min(all_.end, all_.begin + (i + 1) * width_)};
  }

 private:
  Range all_;
  Index width_;
};

}  // namespace covey::cpu
