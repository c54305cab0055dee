#pragma once

#include "kernels/array_ops.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

/// How far apart a factor's matrices, rows and columns lie.
struct MatrixSteps {
  Index matrix = 0, row = 0, column = 0;

  static MatrixSteps of(const op::MatMul::Factor& factor, Index rows, Index columns) {
    const Index matrix = factor.is_common ? 0 : rows * columns;
    return factor.is_transposed ? MatrixSteps{matrix, 1, rows} : MatrixSteps{matrix, columns, 1};
  }
};

/// A piece for each element of y.
template <class Values>
struct MatMul {
  Index rows = 0, depth = 0, columns = 0;
  MatrixSteps of_a, of_b;
  Values a, b, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Index matrix = i / (rows * columns);
    const Index row = matrix * of_a.matrix + i / columns % rows * of_a.row;
    const Index column = matrix * of_b.matrix + i % columns * of_b.column;
    NumberOf<Values> sum = 0;
    for (Index k = 0; k < depth; ++k) sum += a[row + k * of_a.column] * b[column + k * of_b.row];
    y.set(i, sum);
  }
};

template <class Values>
MatMul<Values> work_for(const op::MatMul& o) {
  return {o.rows,
          o.depth,
          o.columns,
          MatrixSteps::of(o.a, o.rows, o.depth),
          MatrixSteps::of(o.b, o.depth, o.columns),
          o.a.tensor,
          o.b.tensor,
          o.y};
}

}  // namespace covey::portable
