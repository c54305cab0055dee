#include "page/thumbnail.hpp"

#include <absl/strings/escaping.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/error.hpp"

namespace covey {
namespace {

constexpr Index kLongestSide = 80;

/// From 0 to 255.
std::vector<double> brightnesses(std::span<const std::byte> pixels, Type type) {
  std::vector<double> values(pixels.size() / size_of(type));
  with_pixel_type(type, [&](auto pixel) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&pixel, &pixels[i * sizeof pixel], sizeof pixel);
      values[i] = pixel;
    }
  });
  if (type == Type::u8) return values;
  const auto [least, most] = std::ranges::minmax(values);
  for (double& value : values) {
    const double share = (value - least) / (most - least);
    value = std::isfinite(share) ? 255 * share : 0;
  }
  return values;
}

/// A thin strip is made thick enough to see.
ImageShape reduced(const ImageShape& shape) {
  const Index longer = std::max(shape.height, shape.width);
  const Index target = std::min(longer, kLongestSide);
  const auto side = [&](Index length) {
    return std::max(length * target / longer, divide_up(target, 8));
  };
  return {side(shape.height), side(shape.width), shape.channels == 3 ? 3 : 1};
}

/// The ones of `from` cells that cell `i` of `to` covers.
Range cover(Index i, Index to, Index from) {
  return {i * from / to, divide_up((i + 1) * from, to)};
}

std::vector<png_byte> resized(const std::vector<double>& values, const ImageShape& from,
                              const ImageShape& to) {
  std::vector<png_byte> bytes(to.size());
  for (Index i = 0; i < to.size(); ++i) {
    const Range rows = cover(i / to.channels / to.width, to.height, from.height);
    const Range columns = cover(i / to.channels % to.width, to.width, from.width);
    const Range channels = cover(i % to.channels, to.channels, from.channels);
    double sum = 0;
    for (Index y = rows.begin; y < rows.end; ++y) {
      for (Index x = columns.begin; x < columns.end; ++x) {
        for (Index c = channels.begin; c < channels.end; ++c)
          sum += values[(y * from.width + x) * from.channels + c];
      }
    }
    const auto count = static_cast<double>(rows.size() * columns.size() * channels.size());
    bytes[i] = static_cast<png_byte>(std::lround(sum / count));
  }
  return bytes;
}

std::string png_of(const std::vector<png_byte>& pixels, const ImageShape& shape) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(shape.width),
                  .height = static_cast<png_uint_32>(shape.height),
                  .format = shape.channels == 3 ? PNG_FORMAT_RGB : png_uint_32{PNG_FORMAT_GRAY}};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    fail("cannot make a thumbnail: {}", image.message);
  }
  return file.substr(0, size);
}

}  // namespace

std::string thumbnail(std::span<const std::byte> pixels, ImageShape shape, Type type) {
  const bool is_flat = shape.pixels() == 1;
  if (is_flat) shape = {1, shape.channels, 1};
  const ImageShape small = reduced(shape);
  return absl::Base64Escape(png_of(resized(brightnesses(pixels, type), shape, small), small));
}

}  // namespace covey
