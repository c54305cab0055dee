#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/image_shape.hpp"
#include "base/type.hpp"

namespace covey {

/// A small PNG of an image, in base64. Three channels are red, green and blue; any other number are
/// averaged to grey. Bytes are shown as they are, and other types from the least value to the most.
std::string thumbnail(std::span<const std::byte> pixels, ImageShape shape, Type type);

}  // namespace covey
