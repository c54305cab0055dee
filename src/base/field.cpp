#include "base/field.hpp"

#include <algorithm>

namespace covey {

Shape Field::shape_of(Index row) const {
  return is_uneven() ? (sizes ? (*sizes)[row] : reader->sides(row)).with(shape.channels()) : shape;
}

Field Field::row(Index index) const {
  const Shape own = shape_of(index);
  if (!reader)
    return {1, own, type, divisor, memory.part(offset_of(index), own.size() * size_of(type))};
  const Field one = single(own, type, divisor);
  reader->read(index, one.memory.bytes());
  return one;
}

Field Field::part(Index index, const Box& box) const {
  const Shape sides = shape_of(index).spatial();
  if (box.sides == sides) return row(index);
  const Field some = single(box.sides.with(shape.channels()), type, divisor);
  if (reader && reader->read_box) {
    reader->read_box(index, box, some.memory.bytes());
    return some;
  }
  const Field whole = row(index);
  const std::size_t each = pixel_bytes();
  for_each_run(sides, box, [&, next = some.memory.bytes().data()](Range run) mutable {
    next = std::copy_n(&whole.memory.bytes()[run.begin * each], run.size() * each, next);
  });
  return some;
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
