#include "data/pictures/conversion.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "data/pictures/picture.hpp"

namespace covey {
namespace {

/// The run of source pixels that one resized pixel is a weighted mean of.
struct Taps {
  Index first = 0;
  std::vector<float> weights;
};

/// A triangle one pixel wide on each side, of whichever image has the larger pixels.
std::vector<Taps> filter(Index from, Index to) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double reach = std::max(scale, 1.0);
  std::vector<Taps> all(to);
  for (Index i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * scale;
    auto& [first, weights] = all[i];
    first = std::max<Index>(0, std::llround(centre - reach));
    double total = 0;
    for (Index at = first; at < std::min<Index>(from, std::llround(centre + reach)); ++at) {
      total += weights.emplace_back(1 - std::abs(static_cast<double>(at) + 0.5 - centre) / reach);
    }
    for (float& weight : weights) weight = static_cast<float>(weight / total);
  }
  return all;
}

void blend_rows(const std::byte* pixels, Type type, const Taps& taps, std::span<float> row) {
  std::ranges::fill(row, 0.0F);
  with_pixel_type(type, [&]<class T>(T) {
    const T* source = reinterpret_cast<const T*>(pixels) + taps.first * row.size();
    for (const float weight : taps.weights) {
      for (float& sum : row) sum += weight * static_cast<float>(*source++);
    }
  });
}

void blend_pixels(std::span<const float> row, const Taps& taps, std::span<float> pixel) {
  for (std::size_t c = 0; c < pixel.size(); ++c) {
    float sum = 0;
    for (std::size_t i = 0; i < taps.weights.size(); ++i) {
      sum += taps.weights[i] * row[(taps.first + i) * pixel.size() + c];
    }
    pixel[c] = sum;
  }
}

float channel_of(std::span<const float> pixel, Index channel, Index channels) {
  if (pixel.size() == 1) return pixel[0];
  return channels == 1 ? 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2] : pixel[channel];
}

void store(std::span<const float> pixel, const Conversion& conversion, Index place,
           std::span<std::byte> result) {
  const Index channels = conversion.to.shape.channels;
  with_pixel_type(conversion.to.type, [&]<class T>(T) {
    constexpr double kRounding = std::is_integral_v<T> ? 0.5 : 0;
    T* values = reinterpret_cast<T*>(result.data()) + place * channels;
    for (Index c = 0; c < channels; ++c) {
      values[c] = static_cast<T>(channel_of(pixel, c, channels) / conversion.divisor + kRounding);
    }
  });
}

/// Where the pixel at row `y` and column `x` of the file lies in the upright image.
Index upright_place(Index y, Index x, int orientation, const ImageShape& upright) {
  if (is_sideways(orientation)) std::swap(y, x);
  const int turn = (orientation - 1) % 4;
  if (turn >= 2) y = upright.height - 1 - y;
  if (turn == 1 || turn == 2) x = upright.width - 1 - x;
  return y * upright.width + x;
}

}  // namespace

bool converts_channels(Index from, Index to) {
  return from == to || ((from == 1 || from == 3 || from == 4) && (to == 1 || to == 3));
}

void convert(const Conversion& conversion, const std::byte* pixels, std::span<std::byte> result) {
  const auto& [from, to, orientation, divisor] = conversion;
  if (from == to && orientation == 1 && divisor == 1) {
    std::copy_n(pixels, result.size(), result.begin());
    return;
  }
  const bool sideways = is_sideways(orientation);
  const auto rows = filter(from.shape.height, sideways ? to.shape.width : to.shape.height);
  const auto columns = filter(from.shape.width, sideways ? to.shape.height : to.shape.width);
  std::vector<float> row(from.shape.width * from.shape.channels);
  std::vector<float> pixel(from.shape.channels);
  for (Index y = 0; y < std::ssize(rows); ++y) {
    blend_rows(pixels, from.type, rows[y], row);
    for (Index x = 0; x < std::ssize(columns); ++x) {
      blend_pixels(row, columns[x], pixel);
      store(pixel, conversion, upright_place(y, x, orientation, to.shape), result);
    }
  }
}

}  // namespace covey
