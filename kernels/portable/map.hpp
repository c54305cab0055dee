#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/array_ops.hpp"
#include "kernels/pointwise.hpp"
#include "kernels/portable/values.hpp"

namespace covey::portable {

template <class Number>
COVEY_PORTABLE Number result_of(const op::Step& step, const Number* known) {
  using Kind = op::Step::Kind;
  const auto parameter = static_cast<Number>(step.function.parameter);
  if (step.kind == Kind::number) return parameter;
  const Number a = known[step.a], b = known[step.b];
  switch (step.kind) {
    case Kind::add: return a + b;
    case Kind::subtract: return a - b;
    case Kind::multiply: return a * b;
    case Kind::divide: return a / b;
    case Kind::power: return std::pow(a, b);
    case Kind::less: return a < b ? 1 : 0;
    case Kind::equal: return a == b ? 1 : 0;
    case Kind::where: return a != 0 ? b : known[step.c];
    default: break;
  }
  const op::formula::Derivatives<Number> f = op::evaluate(step.function.kind, a, parameter);
  return step.kind == Kind::value ? f.value : step.kind == Kind::slope ? f.slope : f.curvature;
}

/// A piece for each element.
template <class Values>
struct Map {
  struct Operand {
    Values values;
    op::Strides strides;
  };
  Index size = 0;
  int input_count = 0, step_count = 0;
  Operand y;
  Operand inputs[op::Map::kMostInputs];
  op::Step steps[op::Map::kMostSteps];

  COVEY_PORTABLE Index threads() const { return size; }

  COVEY_PORTABLE void operator()(Index i) const {
    NumberOf<Values> known[op::Map::kMostInputs + op::Map::kMostSteps] = {};
    for (int k = 0; k < input_count; ++k)
      known[k] = inputs[k].values[inputs[k].strides.place_of(i)];
    for (int k = 0; k < step_count; ++k) known[input_count + k] = result_of(steps[k], known);
    y.values.set(y.strides.place_of(i), known[input_count + step_count - 1]);
  }
};

template <class Values>
Map<Values> work_for(const op::Map& o) {
  Map<Values> work{o.size, 0, static_cast<int>(o.steps.size()), {o.y.tensor, o.y.strides}};
  for (const op::Map::Operand& input : o.inputs)
    work.inputs[work.input_count++] = {input.tensor, input.strides};
  std::ranges::copy(o.steps, work.steps);
  return work;
}

}  // namespace covey::portable
