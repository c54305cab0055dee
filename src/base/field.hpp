#pragma once

#include <functional>
#include <span>
#include <vector>

#include <cmath>
#include "base/box.hpp"
#include "base/mapping.hpp"
#include "base/shape.hpp"
#include "base/sizes.hpp"
#include "base/type.hpp"

namespace covey {

/// Fetches rows from wherever they lie. Any thread may call it.
struct RowReader {
  std::function<void(Index row, std::span<std::byte>)> read;
  /// Lets the system start on a row, so that it can fetch many at once.
  std::function<void(Index row)> expect = [](Index /*row*/) {};
  /// Some of a row's pixels, with all their channels. Null if only whole rows can be read.
  std::function<void(Index row, const Box&, std::span<std::byte>)> read_box;
  /// Null unless the sides of a row are known only once it has been fetched.
  std::function<Shape(Index row)> sides;
};

/// One part of all the samples of a set, such as their inputs: a row for each, of one type and
/// mostly of one shape. Copies share the rows. A default one has none, and stands for a part that
/// is unknown.
struct Field {
  Index count = 0;
  Shape shape;  ///< which encloses those of all rows
  Type type = Type::u8;
  double divisor = 1;  ///< turns a stored value into the one that the network sees
  Mapping memory;      ///< all the rows; with a reader it may be empty, and is best left untouched
  std::shared_ptr<const RowReader> reader;  ///< if the rows are too many to keep in memory
  std::shared_ptr<const Sizes> sizes;       ///< the spatial sides of the rows, if those differ
  bool has_gaps = false;                    ///< whether some of its values may be missing
  double gap = NAN;                         ///< what stands for those

  /// In memory of its own, and zero.
  static Field blank(Index count, const Shape& shape, Type type) {
    return {count, shape, type, 1, Mapping::anonymous(count * shape.size() * size_of(type))};
  }

  /// With one row, which is not zero, for brief use.
  static Field single(const Shape& shape, Type type, double divisor = 1) {
    return {1, shape, type, divisor, Mapping::on_heap(shape.size() * size_of(type))};
  }

  explicit operator bool() const { return count > 0; }
  std::size_t row_bytes() const { return shape.size<std::size_t>() * size_of(type); }
  std::size_t pixel_bytes() const { return shape.channels() * size_of(type); }
  /// Of the rows before this one.
  std::size_t offset_of(Index row) const {
    return sizes ? sizes->start(row) * pixel_bytes() : row * row_bytes();
  }
  std::size_t bytes() const { return offset_of(count); }

  /// Whether its rows may differ in size.
  bool is_uneven() const { return sizes || (reader && reader->sides); }
  Shape shape_of(Index row) const;

  /// A field in memory that has only this row.
  Field row(Index index) const;
  /// The same for a part of its pixels, which must lie within it.
  Field part(Index index, const Box& box) const;
  /// The same for several rows of one size, which are copied.
  Field rows(std::span<const Index> indices) const;
  /// The values of a row, as they are stored.
  std::vector<double> numbers(Index index) const;

  /// All the rows of a field in memory, where T is its type.
  template <class T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(memory.bytes().data()), memory.bytes().size() / sizeof(T)};
  }
};

}  // namespace covey
