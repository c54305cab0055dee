#pragma once

#include <cmath>

#include "kernels/array_ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// The place that one of a sample's indices names, or -1 if it names none.
template <class Values>
COVEY_PORTABLE Index place_named(const op::Lookup& s, const Values& indices, Index sample,
                                 Index k) {
  const double index = indices[s.has_common_indices ? k : sample * s.count + k];
  const auto length = static_cast<double>(s.table.length);
  if (index != std::floor(index) || index < -length || index >= length) return -1;
  return static_cast<Index>(index < 0 ? index + length : index);
}

/// A piece for each element of y.
template <class Values>
struct Gather {
  op::Lookup s;
  Values x, indices, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const auto [outer, length, inner] = s.table;
    const Index line = i / (s.count * inner);
    const Index place = place_named(s, indices, line / outer, i / inner % s.count);
    const Index table = s.has_common_table ? line % outer : line;
    y.set(i, place < 0 ? NAN : x[(table * length + place) * inner + i % inner]);
  }
};

template <class Values>
Gather<Values> work_for(const op::Gather& o) {
  return {o.shape, o.x, o.indices, o.y};
}

/// A piece for a few columns of each table, to which it adds in the order of the indices.
template <class Values>
struct Scatter {
  static constexpr Index kColumns = 16;
  op::Lookup s;
  Values dy, indices, dx;

  COVEY_PORTABLE Index strips() const { return divide_up(s.table.inner, kColumns); }
  COVEY_PORTABLE Index threads() const {
    return (s.has_common_table ? 1 : s.batch) * s.table.outer * strips();
  }

  COVEY_PORTABLE void operator()(Index piece) const {
    const auto [outer, length, inner] = s.table;
    const Index table = piece / strips(), first = piece % strips() * kColumns;
    const Index end = first + kColumns < inner ? first + kColumns : inner;
    for (Index row = table * length; row < (table + 1) * length; ++row) {
      for (Index c = first; c < end; ++c) dx.set(row * inner + c, 0);
    }
    for (Index line = table; line < (s.has_common_table ? s.batch * outer : table + 1);
         line += outer) {
      for (Index k = 0; k < s.count; ++k) {
        const Index place = place_named(s, indices, line / outer, k);
        const Index to = (table * length + place) * inner, from = (line * s.count + k) * inner;
        for (Index c = first; place >= 0 && c < end; ++c) dx.set(to + c, dx[to + c] + dy[from + c]);
      }
    }
  }
};

template <class Values>
Scatter<Values> work_for(const op::Scatter& o) {
  return {o.shape, o.dy, o.indices, o.dx};
}

}  // namespace covey::portable
