#pragma once

#include "base/image_shape.hpp"
#include "base/type.hpp"

namespace covey {

/// How one image lies in memory.
struct ImageForm {
  ImageShape shape;
  Type type = Type::u8;  ///< u8, u16, f32 or f64

  std::size_t bytes() const { return static_cast<std::size_t>(shape.size()) * size_of(type); }
  /// What its pixels are divided by, unless the user says otherwise.
  double white() const { return type == Type::u8 ? 255 : type == Type::u16 ? 65535 : 1; }
  bool operator==(const ImageForm&) const = default;
};

}  // namespace covey
