#pragma once

#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "base/shape.hpp"
#include "base/type.hpp"

namespace covey {

/// One part of all the samples of a set, such as their inputs: a row for each, of one shape and
/// type. Copies share the memory. A default one has no rows, and stands for a part that is unknown.
struct Field {
  Index count = 0;
  Shape shape;
  Type type = Type::u8;
  double divisor = 1;  ///< turns a stored value into the one that the network sees
  Mapping memory;

  /// In memory of its own, and zero.
  static Field blank(Index count, const Shape& shape, Type type) {
    return {count, shape, type, 1, Mapping::anonymous(count * shape.size() * size_of(type))};
  }

  explicit operator bool() const { return count > 0; }
  std::size_t row_bytes() const { return shape.size<std::size_t>() * size_of(type); }
  std::span<const std::byte> row(Index index) const {
    return memory.bytes().subspan(static_cast<std::size_t>(index) * row_bytes(), row_bytes());
  }
  /// The values of a row, as they are stored.
  std::vector<double> numbers(Index index) const {
    const auto converted = [&]<class T>(T) {
      const std::span<T> some = values<T>().subspan(index * shape.size(), shape.size());
      return std::vector<double>(some.begin(), some.end());
    };
    return type == Type::i32 ? converted(std::int32_t{}) : with_pixel_type(type, converted);
  }
  /// All the rows, where T is its type.
  template <class T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(memory.bytes().data()), memory.bytes().size() / sizeof(T)};
  }
};

}  // namespace covey
