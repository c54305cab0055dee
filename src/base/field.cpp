#include "base/field.hpp"

#include <algorithm>

namespace covey {

Field Field::row(Index index) const {
  if (reader) return rows({&index, 1});
  return {1, shape, type, divisor, memory.part(index * row_bytes(), row_bytes())};
}

Field Field::rows(std::span<const Index> indices) const {
  const std::size_t each = row_bytes();
  Field some{std::ssize(indices), shape, type, divisor, Mapping::on_heap(indices.size() * each)};
  if (reader && indices.size() > 1) std::ranges::for_each(indices, reader->expect);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::span place = some.memory.bytes().subspan(i * each, each);
    if (reader) {
      reader->read(indices[i], place);
    } else {
      std::ranges::copy(memory.bytes().subspan(indices[i] * each, each), place.begin());
    }
  }
  return some;
}

std::vector<double> Field::numbers(Index index) const {
  const auto converted = [one = row(index)]<class T>(T) {
    return std::vector<double>(one.values<T>().begin(), one.values<T>().end());
  };
  return type == Type::i32 ? converted(std::int32_t{}) : with_pixel_type(type, converted);
}

}  // namespace covey
