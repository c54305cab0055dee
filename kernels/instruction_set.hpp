#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace covey {

/// What the CPU's kernels come in versions for, the narrowest first. ARM has only the baseline.
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };
inline constexpr std::array<std::string_view, 3> kInstructionSetNames{"baseline", "avx2", "avx512"};

}  // namespace covey
