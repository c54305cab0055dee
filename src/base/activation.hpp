#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace covey {

enum class Activation : std::uint8_t { none, relu, gelu, silu, tanh, sigmoid };

/// The names in model files, in the order of the values.
inline constexpr std::array<std::string_view, 6> kActivationNames{"none", "relu", "gelu",
                                                                  "silu", "tanh", "sigmoid"};

}  // namespace covey
