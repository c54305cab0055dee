#include "page/thumbnail.hpp"

#include <absl/strings/escaping.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.hpp"

namespace covey {
namespace {

constexpr std::array<std::uint32_t, 8> kTints{0xff5a36, 0x1fa8ff, 0x3ddc5a, 0xffd21f,
                                              0xc75bff, 0x19e0d0, 0xff7fc4, 0xb9843f};

std::uint32_t tint_number(Index class_index) { return kTints[(class_index - 1) % kTints.size()]; }

/// A thin strip is made thick enough to see.
ImageShape reduced(const ImageShape& shape, Index longest_side) {
  const Index longer = std::max(shape.height, shape.width);
  const Index target = std::min(longer, longest_side);
  const auto side = [&](Index length) {
    return std::max(length * target / longer, divide_up(target, 8));
  };
  return {side(shape.height), side(shape.width), shape.channels == 3 ? 3 : 1};
}

/// The ones of `from` cells that cell `i` of `to` covers.
Range cover(Index i, Index to, Index from) {
  return {i * from / to, divide_up((i + 1) * from, to)};
}

}  // namespace

Thumbnail::Thumbnail(std::span<const double> values, const Shape& shape, const View& view)
    : from_(shape.pixels() == 1 ? ImageShape{1, shape.channels(), 1} : as_image(shape)),
      to_(reduced(from_, view.longest_side)),
      slice_(view.slice.value_or(from_.depth / 2)) {
  const Index size = from_.size() / from_.depth;
  values = values.subspan(slice_ * size, size);
  const auto [lowest, highest] = std::ranges::minmax(values);
  const ColourScale scale = view.scale.value_or(ColourScale{Palette::grey, lowest, highest});
  if (shape.rank() == 2) {
    to_ = {view.longest_side, 2 * view.longest_side, 1};
    plot(values, scale);
  } else {
    shrink(values, scale);
  }
}

Thumbnail Thumbnail::of_row(const Field& field, Index row, View view) {
  if (field.type == Type::u8 && field.shape.rank() > 2)
    view.scale = ColourScale{Palette::grey, 0, 255};
  return {field.numbers(row), field.shape_of(row), view};
}

double Thumbnail::mean_at(Index i, std::span<const double> values, const ColourScale& scale) const {
  const Range rows = cover(i / to_.channels / to_.width, to_.height, from_.height);
  const Range columns = cover(i / to_.channels % to_.width, to_.width, from_.width);
  const Range channels = cover(i % to_.channels, to_.channels, from_.channels);
  double sum = 0, count = 0;
  for (Index y = rows.begin; y < rows.end; ++y) {
    for (Index x = columns.begin; x < columns.end; ++x) {
      for (Index c = channels.begin; c < channels.end; ++c) {
        const double value = values[(y * from_.width + x) * from_.channels + c];
        sum += scale.share_of(value);
        count += std::isnan(value) ? 0 : 1;
      }
    }
  }
  return sum / count;
}

void Thumbnail::shrink(std::span<const double> values, const ColourScale& scale) {
  const Index parts = to_.channels == 1 && scale.palette != Palette::grey ? 3 : 1;
  gaps_.resize(to_.pixels());
  for (Index i = 0; i < to_.size(); ++i) {
    const double share = mean_at(i, values, scale);
    if (std::isnan(share)) gaps_[i / to_.channels] = true;
    const auto colour = scale.colour_at(std::isnan(share) ? 0 : share);
    pixels_.insert(pixels_.end(), colour.begin(), colour.begin() + parts);
  }
  to_.channels *= parts;
}

// The first channels, each a lighter line than the one before.
void Thumbnail::plot(std::span<const double> values, const ColourScale& scale) {
  constexpr Index kMostCurves = 6;
  pixels_.assign(to_.size(), 255);
  gaps_.resize(to_.pixels());
  for (Index c = std::min(from_.channels, kMostCurves) - 1; c >= 0; --c) {
    Index last = -1;
    for (Index x = 0; x < to_.width; ++x) {
      const Range steps = cover(x, to_.width, from_.width);
      bool is_missing = true;
      for (Index step = steps.begin; step < steps.end; ++step) {
        const double value = values[step * from_.channels + c];
        const Index row =
            std::isnan(value)
                ? -1
                : std::lround((1 - scale.share_of(value)) * static_cast<double>(to_.height - 2));
        const Index from = last < 0 ? row : last;
        for (Index y = std::min(row, from); row >= 0 && y <= std::max(row, from) + 1; ++y)
          pixels_[y * to_.width + x] = static_cast<std::uint8_t>(20 + 32 * c);
        is_missing = is_missing && row < 0;
        last = row;
      }
      for (Index y = 0; is_missing && y < to_.height; ++y) gaps_[y * to_.width + x] = true;
    }
  }
  for (Index i = 0; i < to_.pixels(); ++i) gaps_[i] = gaps_[i] && pixels_[i] == 255;
}

Thumbnail Thumbnail::tinted(std::span<const double> classes) const {
  Thumbnail result = *this;
  result.to_.channels = 3;
  result.pixels_.clear();
  for (Index i = 0; i < to_.pixels(); ++i) {
    const Index y = (2 * (i / to_.width) + 1) * from_.height / (2 * to_.height);
    const Index x = (2 * (i % to_.width) + 1) * from_.width / (2 * to_.width);
    const double index = classes[(slice_ * from_.height + y) * from_.width + x];
    if (std::isnan(index)) result.gaps_[i] = true;
    for (Index c = 0; c < 3; ++c) {
      const std::uint32_t own = pixels_[i * to_.channels + c % to_.channels];
      const std::uint32_t tint =
          index > 0 ? tint_number(std::lround(index)) >> (16 - 8 * c) & 255 : own;
      result.pixels_.push_back(static_cast<std::uint8_t>((3 * own + 2 * tint) / 5));
    }
  }
  return result;
}

std::string Thumbnail::tint_of(Index class_index) {
  return fmt::format("#{:06x}", tint_number(class_index));
}

std::string Thumbnail::png() const {
  const bool has_alpha = has_gaps();
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(to_.width),
                  .height = static_cast<png_uint_32>(to_.height),
                  .format = (to_.channels == 3 ? PNG_FORMAT_FLAG_COLOR : 0) |
                            (has_alpha ? PNG_FORMAT_FLAG_ALPHA : 0)};
  std::vector<std::uint8_t> bytes;
  for (Index i = 0; i < to_.pixels(); ++i) {
    std::copy_n(&pixels_[i * to_.channels], to_.channels, std::back_inserter(bytes));
    if (has_alpha) bytes.push_back(gaps_[i] ? 0 : 255);
  }
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, bytes.data(), 0, nullptr) == 0) {
    fail("cannot make a thumbnail: {}", image.message);
  }
  return absl::Base64Escape(file.substr(0, size));
}

}  // namespace covey
