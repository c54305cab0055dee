#pragma once

#include <hwy/base.h>

#include <cstdint>
#include <vector>

#include "kernels/cpu/lookahead.hpp"
#include "kernels/cpu/rows.hpp"

/// The inner loops that convolutions and pools are made of. They work on floats in the cache, and
/// come in the instruction set that kernels are being compiled for.
namespace covey::cpu {

/// Places in a buffer, in floats.
using Offsets = std::vector<std::int32_t>;

/// The most rows of a product that are in registers together.
inline constexpr Index kMostTileRows = 16;

/// The same with its last one repeated, so that a tile may reach beyond the end.
inline Offsets padded(Offsets rows) {
  rows.resize(rows.size() + kMostTileRows, rows.back());
  return rows;
}

/// `count` multiples of `step`, padded.
inline Offsets multiples(Index step, Index count) {
  Offsets all(count);
  for (Index i = 0; i < count; ++i) all[i] = static_cast<std::int32_t>(i * step);
  return padded(all);
}

/// c[places[i] + j] = the sum over k of a[rows[i] + terms[k]] b(k, j). The order of that sum does
/// not depend on the rows.
///
/// The tables of rows and places are padded. Columns are computed in whole vectors, and rows in
/// whole tiles, so b and c must have room for those.
struct Product {
  const float* a = nullptr;
  const std::int32_t* rows = nullptr;
  const std::int32_t* terms = nullptr;
  ConstRows b;
  Index panel_step = 0;  ///< from one panel of b to the next, or zero if its rows simply go on
  float* c = nullptr;
  const std::int32_t* places = nullptr;
  Index height = 0, depth = 0, width = 0;
  bool adds = false;  ///< to what c holds
  /// Whether the offsets of each two terms, or of each two rows, are those of neighbours. A narrow
  /// product then loads them together.
  enum class Twins : std::uint8_t { none, terms, rows } twins = Twins::none;
};

/// Offsets that go through so many neighbouring channels at a time come in twins if that is even.
inline Product::Twins twins_of(Index channels, Product::Twins kind) {
  return channels % 2 == 0 ? kind : Product::Twins::none;
}

using Multiply = void (*)(const Product& product, Lookahead& ahead);

struct FloatLoops {
  Index panel = 0;  ///< the columns of a product that are in registers together
  Multiply multiply = nullptr;
  /// The same with a[rows[i] + terms[k] + j], so that each column keeps to itself.
  Multiply multiply_lanes = nullptr;
  /// These three touch nothing outside their rows. The size is that of `from`.
  void (*copy)(ConstRows from, Rows to, Size size) = nullptr;
  void (*add)(ConstRows from, Rows to, Size size) = nullptr;
  void (*transpose)(ConstRows from, Rows to, Size size) = nullptr;
};
FloatLoops float_loops();

/// A pair is two bf16 numbers in the place of one float. They are two terms of one sum.
struct Bf16Loops {
  void (*widen)(RowsOf<const hwy::bfloat16_t> from, Rows to, Size size) = nullptr;
  /// `to` may begin where `from` does.
  void (*narrow)(ConstRows from, RowsOf<hwy::bfloat16_t> to, Size size) = nullptr;
  /// Pairs each value with the one `partner` further on, in whole vectors. The same holds.
  void (*pair)(ConstRows from, Index partner, Rows to, Size size) = nullptr;
  Multiply multiply_pairs = nullptr;

  /// Pairs the neighbours in a stretch of floats, which halves all offsets into it.
  void pair_neighbours(const float* from, float* to, Index count) const {
    narrow({from}, {reinterpret_cast<hwy::bfloat16_t*>(to)}, {1, count});
  }
  /// Makes half as many rows of pairs, in place.
  void pair_rows(Rows rows, Size size) const {
    pair({rows.first, 2 * rows.pitch}, rows.pitch, rows, {size.rows / 2, size.width});
  }
};
Bf16Loops bf16_loops();

}  // namespace covey::cpu
