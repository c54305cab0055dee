#pragma once

#include <functional>
#include <optional>

#include "base/field.hpp"
#include "cluster/group.hpp"
#include "graph/normalization.hpp"

/// The mean and the standard deviation of each channel of stored values. A channel that never
/// changes gets a deviation of 1.
namespace covey {

Normalization standardization_of(const Field& field, Index row);

/// Of the rows `row_of(0)` to `row_of(count - 1)`, without missing or `ignored` values. The result
/// is the same on any number of ranks. Collective.
Normalization standardization_of(const Group& group, const Field& field, Index count,
                                 const std::function<Index(Index)>& row_of,
                                 std::optional<double> ignored = {});

}  // namespace covey
