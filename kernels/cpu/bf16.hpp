#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace covey::cpu {

/// The instructions with which products multiply in bf16: none, AVX512-BF16 or AMX.
enum class Bf16 : std::uint8_t { none, vectors, tiles };
inline constexpr std::array<std::string_view, 3> kBf16Names{"none", "vectors", "tiles"};

}  // namespace covey::cpu
