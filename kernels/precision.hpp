#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace covey {

/// How a backend multiplies. Weights, gradients and the optimiser's state are float32 in all three.
enum class Precision : std::uint8_t { fp32, tf32, bf16 };

inline constexpr std::array<std::string_view, 3> kPrecisionNames{"fp32", "tf32", "bf16"};

}  // namespace covey
