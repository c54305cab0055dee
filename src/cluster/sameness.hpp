#pragma once

#include <string>
#include <string_view>

#include "cluster/group.hpp"

namespace covey {

/// Refuses to go on unless every rank has the chief's `text`. The message names the first rank that
/// has not, says that its `subject` differs, shows the first line that does, and ends with the
/// `remedy`. Collective.
void require_same(const Group& group, const std::string& text, std::string_view subject,
                  std::string_view remedy);

}  // namespace covey
