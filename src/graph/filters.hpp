#pragma once

#include "graph/declaration.hpp"
#include "graph/parameter.hpp"
#include "kernels/tensor.hpp"

namespace covey {

/// How weights are drawn at the start.
enum class Initializer : std::uint8_t { he, glorot, pytorch };

/// From the attribute `init`.
Initializer read_initializer(const Declaration& declaration);

/// The weight and, unless the attribute `bias` is false, the bias of `count` filters that each read
/// a patch of the shape `filter`.
std::vector<Parameter> read_filters(const Declaration& declaration, Index count,
                                    const Shape& filter);

/// The attribute `groups`, which must divide both the input's channels and the `filters`.
Index read_groups(const Declaration& declaration, Index filters);

/// The bias among the operands of a node with filters. Absent if it has none.
inline Tensor bias_in(const Tensors& x) { return x.size() > 2 ? x[2] : Tensor{}; }

}  // namespace covey
