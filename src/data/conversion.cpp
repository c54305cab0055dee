#include "data/conversion.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace covey {
namespace {

/// The run of source pixels that one place of the result is a weighted mean of. It is empty in the
/// padding.
struct Taps {
  Index first = 0;
  std::vector<float> weights;
};

/// A triangle one pixel wide on each side, of whichever image has the larger pixels.
Taps triangle_at(Index scaled_pixel, const Framing& axis) {
  const double scale = static_cast<double>(axis.length) / static_cast<double>(axis.scaled);
  const double reach = std::max(scale, 1.0);
  const double centre = (static_cast<double>(scaled_pixel) + 0.5) * scale;
  Taps taps{std::max<Index>(0, std::llround(centre - reach))};
  double total = 0;
  for (Index at = taps.first; at < std::min<Index>(axis.length, std::llround(centre + reach));
       ++at) {
    total +=
        taps.weights.emplace_back(1 - std::abs(static_cast<double>(at) + 0.5 - centre) / reach);
  }
  for (float& weight : taps.weights) weight = static_cast<float>(weight / total);
  return taps;
}

/// One axis of the source, as the result sees it.
struct Course {
  std::vector<Taps> taps;  ///< for each place
  Index stride = 1;        ///< between two of those, in pixels of the result
};

Course course_along(const Framing& axis, bool is_mirrored, bool is_mask, Index stride) {
  Course course{std::vector<Taps>(axis.frame), stride};
  for (Index place = 0; place < axis.frame; ++place) {
    const Index pixel = axis.pixel_at(place), scaled = place - axis.shift();
    if (pixel < 0) continue;
    course.taps[place] = is_mask
                             ? Taps{is_mirrored ? axis.length - 1 - pixel : pixel, {1}}
                             : triangle_at(is_mirrored ? axis.scaled - 1 - scaled : scaled, axis);
  }
  return course;
}

/// Along the source's slices, rows and columns.
std::array<Course, 3> courses_of(const Conversion& conversion) {
  const Extent frame = extent_of(conversion.to.shape);
  const Turn& turn = conversion.turn;
  const auto axes = framings(turn(extent_of(conversion.from.shape)), frame, conversion.resize);
  const std::array<Index, 3> strides{frame.area(), frame.width, 1};
  std::array<Course, 3> courses;
  for (int axis = 0; axis < 3; ++axis) {
    courses[turn.from[axis]] = course_along(axes[axis], turn.is_mirrored[axis],
                                            conversion.mask_padding.has_value(), strides[axis]);
  }
  return courses;
}

/// Floats are quicker, but do not hold every label of a mask.
template <class Real>
class Converter {
 public:
  Converter(const Conversion& conversion, const std::byte* pixels, std::span<std::byte> result)
      : conversion_(conversion),
        from_(conversion.from.shape),
        pixels_(pixels),
        result_(result),
        row_(from_.width * from_.channels),
        pixel_(from_.channels) {}

  void run() {
    const auto [slices, rows, columns] = courses_of(conversion_);
    for (Index z = 0; z < std::ssize(slices.taps); ++z) {
      for (Index y = 0; y < std::ssize(rows.taps); ++y) {
        blend_rows(slices.taps[z], rows.taps[y]);
        for (Index x = 0; x < std::ssize(columns.taps); ++x) {
          blend_pixels(columns.taps[x]);
          store(z * slices.stride + y * rows.stride + x * columns.stride);
        }
      }
    }
  }

 private:
  Real padding() const { return static_cast<Real>(conversion_.mask_padding.value_or(0)); }

  void blend_rows(const Taps& slices, const Taps& rows) {
    std::ranges::fill(row_, slices.weights.empty() || rows.weights.empty() ? padding() : 0);
    with_pixel_type(conversion_.from.type, [&]<class T>(T) {
      for (Index z = slices.first; const float share : slices.weights) {
        const T* source =
            reinterpret_cast<const T*>(pixels_) + (z++ * from_.height + rows.first) * row_.size();
        for (const float weight : rows.weights) {
          for (Real& sum : row_) sum += share * weight * static_cast<Real>(*source++);
        }
      }
    });
  }

  void blend_pixels(const Taps& taps) {
    for (std::size_t c = 0; c < pixel_.size(); ++c) {
      Real sum = taps.weights.empty() ? padding() : 0;
      for (std::size_t i = 0; i < taps.weights.size(); ++i) {
        sum += taps.weights[i] * row_[(taps.first + i) * pixel_.size() + c];
      }
      pixel_[c] = sum;
    }
  }

  Real channel(Index which) const {
    if (pixel_.size() == 1) return pixel_[0];
    if (conversion_.to.shape.channels > 1) return pixel_[which];
    return 0.299F * pixel_[0] + 0.587F * pixel_[1] + 0.114F * pixel_[2];
  }

  void store(Index place) {
    const Index channels = conversion_.to.shape.channels;
    with_pixel_type(conversion_.to.type, [&]<class T>(T) {
      T* values = reinterpret_cast<T*>(result_.data()) + place * channels;
      for (Index c = 0; c < channels; ++c) {
        values[c] =
            static_cast<T>(channel(c) / conversion_.divisor + (std::is_integral_v<T> ? 0.5 : 0));
      }
    });
  }

  const Conversion& conversion_;
  ImageShape from_;
  const std::byte* pixels_;
  std::span<std::byte> result_;
  std::vector<Real> row_, pixel_;
};

template <class From, class To>
void convert_recoded(Conversion conversion, const std::byte* pixels, std::span<std::byte> result) {
  std::vector<To> values(conversion.from.shape.size());
  std::ranges::transform(std::span(reinterpret_cast<const From*>(pixels), values.size()),
                         values.begin(),
                         [&](From value) { return static_cast<To>(conversion.recode(value)); });
  conversion.from.type = conversion.to.type;
  conversion.recode = nullptr;
  convert(conversion, std::as_bytes(std::span(values)).data(), result);
}

}  // namespace

bool converts_channels(Index from, Index to) {
  return from == to || ((from == 1 || from == 3 || from == 4) && (to == 1 || to == 3));
}

void convert(const Conversion& conversion, const std::byte* pixels, std::span<std::byte> result) {
  if (conversion.changes_nothing()) {
    std::copy_n(pixels, result.size(), result.begin());
  } else if (conversion.recode) {
    with_pixel_type(conversion.from.type, [&]<class From>(From) {
      with_pixel_type(conversion.to.type,
                      [&]<class To>(To) { convert_recoded<From, To>(conversion, pixels, result); });
    });
  } else if (conversion.mask_padding) {
    Converter<double>(conversion, pixels, result).run();
  } else {
    Converter<float>(conversion, pixels, result).run();
  }
}

}  // namespace covey
