#include "data/arrays/coding.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace covey {
namespace {

/// Takes stored values, and gives the sink true ones.
template <class Real>
Sink decoder(const Element& stored, const Coding& coding, const Sink& sink) {
  return numbers_sink(stored, [&](std::span<const double> numbers) {
    std::vector<Real> values(numbers.size());
    std::ranges::transform(numbers, values.begin(), [&](double number) {
      if (std::ranges::count(coding.missing, number) > 0) return Real{NAN};
      return static_cast<Real>(number) * static_cast<Real>(coding.scale) +
             static_cast<Real>(coding.offset);
    });
    sink(std::as_bytes(std::span(values)));
  });
}

}  // namespace

StoredArray decoded(StoredArray array, Coding coding) {
  const Element stored = array.element;
  const bool is_real = stored.kind == Element::Kind::real;
  std::erase_if(coding.missing, [](double number) { return std::isnan(number); });
  // An attribute may be more exact than the values.
  for (double& number : coding.missing) {
    if (is_real && stored.size == sizeof(float)) number = static_cast<float>(number);
  }
  array.is_rescaled = coding.scale != 1 || coding.offset != 0;
  if (!array.is_rescaled && coding.missing.empty()) return array;

  const bool is_single = coding.is_single && stored.size <= (is_real ? 4 : 2);
  const auto decode = is_single ? decoder<float> : decoder<double>;
  array.element = {Element::Kind::real, is_single ? sizeof(float) : sizeof(double)};
  array.offset.reset();
  array.read_by([=, read = array.read_rows](Range rows, const Sink& sink) {
    read(rows, decode(stored, coding, sink));
  });
  if (!array.read_box) return array;
  array.read_box = [=, read = array.read_box](Index row, const Box& box,
                                              std::span<std::byte> bytes) {
    std::vector<std::byte> raw(box.sides.size() * stored.size);
    read(row, box, raw);
    decode(stored, coding, filling(bytes))(raw);
  };
  return array;
}

}  // namespace covey
