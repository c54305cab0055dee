#pragma once

#include "base/field.hpp"
#include "cluster/group.hpp"
#include "objective/task.hpp"

namespace covey {

/// Refuses weights unless there is one for each sample, or for each pixel of the task's targets for
/// such inputs. None may be negative, and not all zero. Collective.
void check_weights(const Group& group, const Task& task, const Shape& input, const Field& weights,
                   const std::string& origin, bool are_all = true);

}  // namespace covey
