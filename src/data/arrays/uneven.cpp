#include "data/arrays/uneven.hpp"

#include <algorithm>

#include <cmath>
#include <utility>
#include "base/error.hpp"
#include "data/arrays/byte_stream.hpp"

namespace covey {
namespace {

Sizes sizes_in(const StoredArray& shapes, const StoredArray& values) {
  constexpr double kLongestSide = 1 << 28;
  shapes.check();
  values.check();
  const auto reject = [&] {
    refuse("{} is {}, and does not have the shapes of the samples in {}", shapes.origin,
           shapes.form(), values.origin);
  };
  if (shapes.dims.size() != 2 || shapes.dims[1] > 4 || shapes.size() == 0 || shapes.column_major ||
      !shapes.element.is_number())
    reject();

  Sizes sizes;
  Shape next;
  double left = values.size();
  read_numbers(shapes, [&](std::span<const double> sides) {
    for (const double side : sides) {
      if (!(side >= 1 && side <= kLongestSide) || side != std::floor(side)) reject();
      next.append(static_cast<Index>(side));
      if (next.rank() < static_cast<int>(shapes.dims[1])) continue;
      left -= next.size<double>();
      if (left < 0) reject();
      sizes.add(std::exchange(next, {}));
    }
  });
  if (left != 0) reject();
  return sizes;
}

StoredArray with_shapes(const StoredArray& values, const StoredArray& shapes) {
  StoredArray array = values;
  array.take_sizes(sizes_in(shapes, values));
  array.column_major = false;
  array.read_box = nullptr;
  array.expect_row = [](Index /*row*/) {};
  array.grain = divide_up(values.grain * array.rows(), values.rows());
  if (array.offset) {
    read_in_place(array);
  } else if (values.read_rows) {
    array.read_by([outline = array](Range rows, const Sink& sink) {
      outline.read_rows({outline.start_of(rows.begin), outline.start_of(rows.end)}, sink);
    });
  }
  return array;
}

}  // namespace

void join_shapes(std::vector<StoredArray>& arrays) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].dims.size() != 1 || !arrays[i].element.is_number()) continue;
    const auto shapes =
        std::ranges::find(arrays, arrays[i].name + kShapesEnding, &StoredArray::name);
    if (shapes == arrays.end()) continue;
    arrays[i] = named_array(arrays[i].name, [&] { return with_shapes(arrays[i], *shapes); });
    if (shapes < arrays.begin() + static_cast<Index>(i)) --i;
    arrays.erase(shapes);
  }
}

void for_each_row(const StoredArray& array, Range rows,
                  const std::function<void(const StoredArray&)>& take) {
  std::vector<std::byte> values;
  Index row = rows.begin;
  const Sink gather = [&](std::span<const std::byte> piece) {
    while (!piece.empty() && row < rows.end) {
      const Shape dims = array.dims_of(row);
      const std::size_t bytes = dims.size() * array.element.size;
      const std::span some = piece.first(std::min(piece.size(), bytes - values.size()));
      values.insert(values.end(), some.begin(), some.end());
      piece = piece.subspan(some.size());
      if (values.size() < bytes) return;
      take(row_in_memory(array, dims, values));
      values.clear();
      ++row;
    }
  };
  array.read_rows ? array.read_rows(rows, gather) : array.read(gather);
}

StoredArray row_in_memory(const StoredArray& like, const Shape& dims,
                          std::span<const std::byte> values) {
  StoredArray one{.origin = like.origin,
                  .dims = {1},
                  .element = like.element,
                  .read = [values](const Sink& sink) { sink(values); }};
  one.dims.insert(one.dims.end(), dims.begin(), dims.end());
  return one;
}

void read_box_of_sample(const StoredArray& sample, const Box& box, std::span<std::byte> bytes) {
  if (!sample.read_box)
    refuse("{} is stored in another way than the samples beside it", sample.origin);
  const std::size_t each = bytes.size() / box.sides[0];
  for (Index row = 0; row < box.sides[0]; ++row)
    sample.read_box(box.start[0] + row, box.cross_section(), bytes.subspan(row * each, each));
}

}  // namespace covey
