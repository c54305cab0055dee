#include "data/stored_images.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory_use.hpp"
#include "base/text.hpp"
#include "data/arrays/uneven.hpp"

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
  /// Of so many images. `buffer` values must make whole ones that are stored together.
  Arranger(const Layout& layout, Index count, std::size_t buffer, const Sink& sink)
      : sink_(sink),
        in_order_(is_channels_last(layout)),
        left_(count * layout.shape().size()),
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

}  // namespace

Type pixel_type(const Element& element) {
  if (element.kind == Kind::real) return element.size > 4 ? Type::f64 : Type::f32;
  if (element.kind != Kind::natural || element.size > 2) return Type::f32;
  return element.size == 1 ? Type::u8 : Type::u16;
}

bool has_wide_integers(const StoredArray& array) {
  const Element& element = array.element;
  return element.kind == Kind::integer || (element.kind == Kind::natural && element.size > 2);
}

StoredImages::StoredImages(StoredArray array, Layout layout, Type type)
    : array_(std::move(array)),
      layout_(std::move(layout)),
      conversion_{{layout_.image(), type}, {layout_.image(), type}} {}

StoredImages StoredImages::converted(Conversion conversion) const {
  StoredImages other = *this;
  conversion.from = conversion_.from;
  other.keeps_sizes_ =
      !array_.sizes && extent_of(conversion.to.shape) == extent_of(conversion.from.shape);
  other.conversion_ = std::move(conversion);
  return other;
}

StoredImages StoredImages::recoded(Conversion conversion) const {
  conversion.to.shape =
      with_channels(extent_of(conversion_.from.shape), conversion.to.shape.channels);
  StoredImages other = converted(std::move(conversion));
  other.keeps_sizes_ = true;
  return other;
}

StoredImages StoredImages::single(const StoredArray& row) const {
  const StoredImages one(row, layout_of_row(row, layout_), conversion_.from.type);
  return keeps_sizes_ ? one.recoded(conversion_) : one.converted(conversion_);
}

Layout StoredImages::layout_of(Index image) const {
  return layout_of_row(row_in_memory(array_, array_.dims_of(image), {}), layout_);
}

std::size_t StoredImages::bytes() const {
  if (!are_uneven()) return static_cast<std::size_t>(count()) * form().bytes();
  return array_.start_of(count()) / layout_.size('c') * form().shape.channels *
         size_of(form().type);
}

Field StoredImages::outline() const {
  Sizes sizes;
  for (Index image = 0; are_uneven() && image < count(); ++image)
    sizes.add(layout_of(image).shape().spatial());
  return {.count = count(),
          .shape = shape(),
          .type = form().type,
          .sizes = std::move(sizes).if_uneven()};
}

Shape StoredImages::shape() const { return shape_of(form().shape, layout_.spatial_axes); }

bool StoredImages::is_as_stored() const {
  return keeps_sizes_ && conversion_.changes_nothing() &&
         needs_no_conversion(array_.element, form().type) && is_channels_last(layout_);
}

bool StoredImages::lie_one_by_one() const {
  return count() == 1 || layout_.axes.front().letter == 'n';
}

bool StoredImages::has_rows() const {
  return array_.read_rows && lie_one_by_one() && array_.rows() == count();
}

bool StoredImages::is_quick() const {
  constexpr std::size_t kMostBytes = 1 << 16;  // that are decoded for the sake of a small part
  const ImageForm& from = conversion_.from;
  return has_rows() && !array_.is_slow && keeps_sizes_ &&
         (array_.grain == 1 || array_.grain * from.bytes() <= kMostBytes);
}

void StoredImages::read(Range images, const Sink& sink) const {
  if (images.size() == 0) return;
  if (is_as_stored()) return read_stored(images, sink);
  if (array_.sizes)
    return for_each_row(array_, images,
                        [&](const StoredArray& row) { single(row).read({0, 1}, sink); });
  if (conversion_.changes_nothing()) return read_arranged(images, sink);
  std::vector<std::byte> one(form().bytes());
  read_arranged(images, [&](std::span<const std::byte> some) {
    for (std::size_t at = 0; at < some.size(); at += conversion_.from.bytes()) {
      convert(conversion_, &some[at], one);
      sink(one);
    }
  });
}

// Rows that are flat images have no axes to cut along.
bool StoredImages::has_boxes() const {
  return array_.read_box && has_rows() && keeps_sizes_ && layout_.name.starts_with('n') &&
         array_.dims.size() > 2;
}

void StoredImages::read_box(Index image, const Box& box, std::span<std::byte> bytes) const {
  const Shape start = box.start.widened(3), sides = box.sides.widened(3);
  const Layout whole = layout_of(image);
  Box stored = Box::all_of(array_.dims_of(image));
  for (int dim = 0; const Axis& axis : whole.axes) {
    while (array_.dims_of(image)[dim] == 1) ++dim;
    if (const std::size_t place = std::string_view("dhw").find(axis.letter); place < 3) {
      stored.start[dim] = start[static_cast<int>(place)];
      stored.sides[dim] = sides[static_cast<int>(place)];
    }
    ++dim;
  }
  std::vector<std::byte> values(stored.sides.size() * array_.element.size);
  array_.read_box(image, stored, values);
  single(row_in_memory(array_, stored.sides, values)).read({0, 1}, filling(bytes));
}

void StoredImages::read_arranged(Range images, const Sink& sink) const {
  const ImageForm& from = conversion_.from;
  const Index at_a_time =
      lie_one_by_one() ? std::clamp<Index>(kPieceBytes / from.bytes(), 1, images.size()) : count();
  if (!lie_one_by_one() && static_cast<double>(count() * from.bytes()) > usable_memory()) {
    refuse("{} takes {} to put in order, but this job has {}; store the images one by one",
           array_.origin, bytes_text(static_cast<double>(count() * from.bytes())),
           bytes_text(usable_memory()));
  }
  with_pixel_type(from.type, [&]<class T>(T) {
    Arranger<T> arranger(layout_, images.size(), at_a_time * from.shape.size(), sink);
    const auto as_they_are = [&](std::span<const std::byte> bytes) {
      arranger.add({reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)});
    };
    if (needs_no_conversion(array_.element, from.type)) return read_stored(images, as_they_are);
    read_stored(images, numbers_sink(array_.element, [&](std::span<const double> numbers) {
                  arranger.add(std::vector<T>(numbers.begin(), numbers.end()));
                }));
  });
}

void StoredImages::read_stored(Range images, const Sink& sink) const {
  has_rows() ? array_.read_rows(images, sink) : array_.read(sink);
}

}  // namespace covey
