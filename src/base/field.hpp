#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "base/shape.hpp"
#include "base/type.hpp"

namespace covey {

/// Fetches rows from wherever they lie. Any thread may call it.
struct RowReader {
  std::function<void(Index row, std::span<std::byte>)> read;
  /// Lets the system start on a row, so that it can fetch many at once.
  std::function<void(Index row)> expect = [](Index /*row*/) {};
};

/// One part of all the samples of a set, such as their inputs: a row for each, of one shape and
/// type. Copies share the rows. A default one has none, and stands for a part that is unknown.
struct Field {
  Index count = 0;
  Shape shape;
  Type type = Type::u8;
  double divisor = 1;  ///< turns a stored value into the one that the network sees
  Mapping memory;      ///< all the rows; with a reader it may be empty, and is best left untouched
  std::shared_ptr<const RowReader> reader;  ///< if the rows are too many to keep in memory

  /// In memory of its own, and zero.
  static Field blank(Index count, const Shape& shape, Type type) {
    return {count, shape, type, 1, Mapping::anonymous(count * shape.size() * size_of(type))};
  }

  explicit operator bool() const { return count > 0; }
  std::size_t row_bytes() const { return shape.size<std::size_t>() * size_of(type); }
  std::size_t bytes() const { return static_cast<std::size_t>(count) * row_bytes(); }

  /// A field in memory that has only this row.
  Field row(Index index) const;
  /// The same for several, which are copied.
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
