#pragma once

#include "kernels/ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// The part of an op::Resample's table that is for one axis.
struct AxisTable {
  const std::int32_t* starts = nullptr;
  const std::int32_t* sources = nullptr;
  const double* weights = nullptr;

  /// Calls `visit(source, weight)` for each entry of a line.
  template <class Visit>
  COVEY_PORTABLE void for_each(Index line, const Visit& visit) const {
    for (Index i = starts[line]; i < starts[line + 1]; ++i) visit(Index{sources[i]}, weights[i]);
  }
};

struct ResampleTable {
  AxisTable slices, rows, columns;

  static ResampleTable of(const op::Resample& o) {
    const auto from = [&](Index line) {
      return AxisTable{o.starts.data<std::int32_t>() + line, o.sources.data<std::int32_t>(),
                       o.weights.data<double>()};
    };
    return {from(0), from(o.out.depth), from(o.out.depth + o.out.height)};
  }
};

/// Calls `visit(row of x, weight)` for what a row of y is made from. Both count through the batch.
template <class Visit>
COVEY_PORTABLE void for_each_source_row(const ResampleTable& table, const ImageShape& in,
                                        const ImageShape& out, Index row, const Visit& visit) {
  const Index sample = row / (out.depth * out.height);
  table.slices.for_each(row / out.height % out.depth, [&](Index slice, double of_slice) {
    table.rows.for_each(row % out.height, [&](Index source, double of_row) {
      visit((sample * in.depth + slice) * in.height + source, of_slice * of_row);
    });
  });
}

/// A piece for each element of y.
template <class Values>
struct Resample {
  ImageShape in, out;
  ResampleTable table;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    using Number = NumberOf<Values>;
    const Index pixel = i / out.channels;
    Number sum = 0;
    for_each_source_row(table, in, out, pixel / out.width, [&](Index row, double of_row) {
      table.columns.for_each(pixel % out.width, [&](Index column, double of_column) {
        const Index source = (row * in.width + column) * in.channels + i % out.channels;
        sum += static_cast<Number>(of_row * of_column) * x[source];
      });
    });
    y.set(i, sum);
  }
};

template <class Values>
Resample<Values> work_for(const op::Resample& o) {
  return {o.in, o.out, ResampleTable::of(o), o.x, o.y};
}

}  // namespace covey::portable
