#pragma once

#include <cstddef>
#include <cstdint>

namespace covey {

/// The element type of a tensor or of stored pixels. Records travel as `u8`.
enum class Type : std::uint8_t { u8, u16, i32, bf16, f32, f64 };

constexpr std::size_t size_of(Type type) {
  switch (type) {
    case Type::u8: return 1;
    case Type::u16:
    case Type::bf16: return 2;
    case Type::i32:
    case Type::f32: return 4;
    case Type::f64: break;
  }
  return 8;
}

/// Calls `visit` with a value of the C++ type that stands for `type`, one of those that images
/// are stored in.
template <class Visit>
decltype(auto) with_pixel_type(Type type, Visit&& visit) {
  if (type == Type::u8) return visit(std::uint8_t{});
  if (type == Type::u16) return visit(std::uint16_t{});
  if (type == Type::f32) return visit(float{});
  return visit(double{});
}

}  // namespace covey
