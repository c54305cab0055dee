#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace covey {

/// What an input or an output is for, in a model that brings its own loss. Either all its outputs
/// have a role, or none has.
enum class PortRole : std::uint8_t {
  none,
  target,      ///< an input that is read as labels are, and so keeps its values
  prediction,  ///< an output that is predicted and exported as it is
  loss,        ///< an output whose mean is lowered
  metric       ///< an output whose mean is a score
};

inline constexpr std::array<std::string_view, 5> kPortRoleNames{"none", "target", "prediction",
                                                                "loss", "metric"};

/// Whether only the mean of such an output counts.
inline bool is_averaged(PortRole role) { return role >= PortRole::loss; }

}  // namespace covey
