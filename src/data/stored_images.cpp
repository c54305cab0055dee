#include "data/stored_images.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;

bool needs_no_conversion(const Element& element, Type type) {
  const bool is_real = type == Type::f32 || type == Type::f64;
  return element == Element{is_real ? Kind::real : Kind::natural, size_of(type)};
}

bool is_channels_last(const Layout& layout) {
  return std::ranges::is_sorted(layout.axes, {}, [](const Axis& axis) {
    return std::string_view("ndhwc").find(axis.letter);
  });
}

/// Takes values in a layout's stored order, and passes them on as images with channels last.
template <class T>
class Arranger {
 public:
  /// `buffer` values must make whole images that are stored together.
  Arranger(const Layout& layout, std::size_t buffer, const Sink& sink)
      : sink_(sink),
        in_order_(is_channels_last(layout)),
        left_(layout.count() * layout.shape().size()),
        buffer_(buffer) {
    const ImageShape shape = layout.image();
    for (const auto [letter, size] : layout.axes) {
      const Index stride = letter == 'n'   ? shape.size()
                           : letter == 'd' ? shape.size() / shape.depth
                           : letter == 'h' ? shape.width * shape.channels
                           : letter == 'w' ? shape.channels
                                           : 1;
      wheels_.insert(wheels_.begin(), {size, stride});
    }
  }

  void add(std::span<const T> values) {
    while (!values.empty() && !buffer_.empty()) {
      const std::span run = values.first(std::min(values.size(), buffer_.size() - filled_));
      if (in_order_) {
        std::ranges::copy(run, &buffer_[filled_]);
      } else {
        for (const T value : run) buffer_[next_place()] = value;
      }
      values = values.subspan(run.size());
      filled_ += run.size();
      if (filled_ == buffer_.size()) flush();
    }
  }

 private:
  /// One axis of an odometer that counts through the stored values.
  struct Wheel {
    Index size, stride;
    Index at = 0;
  };

  Index next_place() {
    const Index place = place_;
    for (Wheel& wheel : wheels_) {
      place_ += wheel.stride;
      if (++wheel.at < wheel.size) break;
      place_ -= std::exchange(wheel.at, 0) * wheel.stride;
    }
    return place;
  }

  void flush() {
    sink_(std::as_bytes(std::span(buffer_)));
    left_ -= std::exchange(filled_, 0);
    place_ = 0;
    buffer_.resize(std::min(buffer_.size(), left_));
  }

  const Sink& sink_;
  bool in_order_;
  std::size_t left_;
  std::vector<T> buffer_;
  std::size_t filled_ = 0;
  std::vector<Wheel> wheels_;  ///< the fastest first
  Index place_ = 0;
};

template <class T>
void read_converted(const StoredArray& array, Arranger<T>& arranger) {
  std::vector<T> pixels;
  read_numbers(array, [&](std::span<const double> numbers) {
    if constexpr (std::is_same_v<T, std::uint8_t>) {
      if (const auto [least, most] = std::ranges::minmax(numbers); least < 0 || most > 255) {
        refuse(
            "{} has integer pixels outside 0 to 255; say what to divide them by with --pixel-scale",
            array.origin);
      }
    }
    pixels.assign(numbers.begin(), numbers.end());
    arranger.add(pixels);
  });
}

template <class T>
std::span<const T> values_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace

Type pixel_type(const Element& element, bool any_range) {
  if (element.kind == Kind::real) return element.size > 4 ? Type::f64 : Type::f32;
  if (element.kind == Kind::natural && element.size <= 2) {
    return element.size == 1 ? Type::u8 : Type::u16;
  }
  return any_range || element.kind == Kind::boolean ? Type::f32 : Type::u8;
}

StoredImages::StoredImages(const StoredArray& array, const StoredArray* labels, Layout layout,
                           Type type)
    : array_(&array), labels_(labels), layout_(std::move(layout)), form_{layout_.image(), type} {}

bool StoredImages::can_be_mapped() const {
  return array_->offset && *array_->offset % size_of(form_.type) == 0 &&
         needs_no_conversion(array_->element, form_.type) && is_channels_last(layout_);
}

std::size_t StoredImages::buffer_bytes() const {
  if (count() == 1 || layout_.axes.front().letter != 'n') return bytes();
  return std::clamp<std::size_t>(kPieceBytes / form_.bytes(), 1, count()) * form_.bytes();
}

void StoredImages::read(const Sink& sink) const {
  with_pixel_type(form_.type, [&]<class T>(T) {
    Arranger<T> arranger(layout_, buffer_bytes() / sizeof(T), sink);
    if (!needs_no_conversion(array_->element, form_.type)) return read_converted(*array_, arranger);
    array_->read([&](std::span<const std::byte> bytes) { arranger.add(values_in<T>(bytes)); });
  });
}

std::vector<std::string> StoredImages::doubts(const PixelReview& review, bool has_scale) const {
  constexpr double kBeyondStandardised = 32;
  std::vector<std::string> doubts;
  for (const StoredArray* array : {array_, labels_}) {
    if (array == nullptr || !array->has_gaps()) continue;
    doubts.push_back(
        fmt::format("parts of {} were never written, and are read as its fill value, usually 0. "
                    "Did its writer stop early?",
                    array->origin));
  }
  if (!layout_.doubt.empty()) doubts.push_back(layout_.doubt);
  if (!has_scale && review.largest > kBeyondStandardised) {
    doubts.push_back(
        fmt::format("{} has float pixels that run to {:g}, and floats are taken as they are. Give "
                    "--pixel-scale 255 to divide them, or --pixel-scale 1 if this is meant",
                    array_->origin, review.largest));
  }
  return doubts;
}

void PixelReview::add(std::span<const std::byte> pixels, const ImageForm& form, Index first) {
  with_pixel_type(form.type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      const std::span values = values_in<T>(pixels);
      auto bound = static_cast<T>(largest);
      for (const T& value : values) {
        if (std::abs(value) <= bound) continue;
        if (!std::isfinite(value)) {
          const Index image = first + (&value - values.data()) / form.shape.size();
          first_not_finite = std::min(first_not_finite, image);
          return;
        }
        largest = bound = std::abs(value);
      }
    }
  });
}

void PixelReview::check(const std::string& origin, std::string_view noun) const {
  if (first_not_finite == kNone) return;
  refuse("{}: {} {} has a {} that is NaN or infinite", origin, noun == "pixel" ? "image" : "sample",
         first_not_finite, noun);
}

void check_fits_memory(std::size_t bytes, const std::string& origin, std::string_view remedy) {
  const double memory = physical_memory();
  if (static_cast<double>(bytes) < memory) return;
  refuse("{} takes {} to unpack, but this node has {}; {}", origin,
         bytes_text(static_cast<double>(bytes)), bytes_text(memory), remedy);
}

}  // namespace covey
