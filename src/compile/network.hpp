#pragma once

#include "graph/parameter_layout.hpp"
#include "kernels/tensor.hpp"

namespace covey {

/// A graph with its parameters in backend memory.
struct Network {
  const Graph& graph;
  const ParameterLayout& layout;
  Tensor weights;    ///< the layout's trained range
  Tensor fixed;      ///< its fixed range
  Tensor gradients;  ///< of the weights; absent if the network only goes forward

  /// One whose memory is nowhere, for programs that are only to be measured.
  static Network unallocated(const Graph& graph, const ParameterLayout& layout) {
    static const Block values, gradients;
    return {graph, layout, {&values}, {&values}, {&gradients}};
  }

  Tensor tensor_of(const PlacedParameter& parameter) const {
    if (layout.is_trained(parameter)) return weights.slice(parameter.range);
    const Index start = layout.fixed().begin;
    return fixed.slice({parameter.range.begin - start, parameter.range.end - start});
  }
};

}  // namespace covey
