#include "data/arrays/stored_array.hpp"

#include <fmt/ranges.h>
#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;

template <class T>
void widen_as(std::span<const std::byte> bytes, bool swapped, std::span<double> numbers) {
  std::array<std::byte, sizeof(T)> value{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(value.data(), &bytes[i * sizeof(T)], sizeof(T));
    if (swapped) std::ranges::reverse(value);
    numbers[i] = hwy::ConvertScalarTo<double>(hwy::BitCastScalar<T>(value));
  }
}

/// The `widen_as` for whichever of the types has this size.
template <class T, class... Wider>
auto widener_among(std::size_t size) {
  if constexpr (sizeof...(Wider) > 0) {
    if (size != sizeof(T)) return widener_among<Wider...>(size);
  }
  return &widen_as<T>;
}

auto widener(const Element& element) {
  if (element.kind == Kind::real) return widener_among<hwy::float16_t, float, double>(element.size);
  if (element.kind == Kind::integer) {
    return widener_among<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(element.size);
  }
  return widener_among<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(element.size);
}

template <class T>
void read_from_copy(const std::vector<double>& values, StoredArray& array) {
  const auto held = std::make_shared<const std::vector<T>>(values.begin(), values.end());
  const Index width = std::ssize(values) / std::max<Index>(1, array.rows());
  array.read_by([held, width](Range rows, const Sink& sink) {
    sink(std::as_bytes(std::span(*held).subspan(rows.begin * width, rows.size() * width)));
  });
}

}  // namespace

Sink filling(std::span<std::byte> bytes) {
  return [next = bytes.data()](std::span<const std::byte> piece) mutable {
    next = std::ranges::copy(piece, next).out;
  };
}

double StoredArray::size() const {
  if (sizes) return static_cast<double>(sizes->start(sizes->count()));
  if (std::ranges::count(dims, 0) > 0) return 0;
  double values = 1;
  for (const std::size_t dim : dims) values *= static_cast<double>(dim);
  return values;
}

std::string StoredArray::form() const {
  constexpr std::array kNames{"bool", "uint", "int", "float", "text", "other"};
  const bool has_width = element.is_number() && element.kind != Kind::boolean;
  return fmt::format("{}({}) {}{}", sizes ? "up to " : "", fmt::join(dims, ", "),
                     kNames.at(static_cast<std::size_t>(element.kind)),
                     has_width ? std::to_string(8 * element.size) : "");
}

std::vector<std::string> StoredArray::files() const {
  std::vector<std::string> all = more_files();
  all.push_back(file);
  return all;
}

Index StoredArray::rows() const {
  return dims.empty() ? 1 : static_cast<Index>(column_major ? dims.back() : dims.front());
}

Shape StoredArray::dims_of(Index row) const {
  if (sizes) return (*sizes)[row];
  Shape sides;
  for (std::size_t axis = 1; axis < dims.size(); ++axis)
    sides.append(static_cast<Index>(dims[axis]));
  return sides;
}

Index StoredArray::start_of(Index row) const {
  return sizes ? sizes->start(row)
               : row * (static_cast<Index>(size()) / std::max<Index>(1, rows()));
}

void StoredArray::take_sizes(Sizes all) {
  dims = {static_cast<std::size_t>(all.count())};
  dims.insert(dims.end(), all.largest().begin(), all.largest().end());
  sizes = std::move(all).if_uneven();
}

void StoredArray::read_by(std::function<void(Range, const Sink&)> reader) {
  read = [reader, all = Range{0, rows()}](const Sink& sink) { reader(all, sink); };
  read_rows = std::move(reader);
}

void widen(std::span<const std::byte> bytes, const Element& element, std::span<double> numbers) {
  widener(element)(bytes, element.swapped, numbers);
}

Sink numbers_sink(const Element& element, std::function<void(std::span<const double>)> take) {
  return [element, pass_on = std::move(take)](std::span<const std::byte> bytes) {
    constexpr std::size_t kRun = 4096;
    for (std::vector<double> numbers; !bytes.empty();
         bytes = bytes.subspan(numbers.size() * element.size)) {
      numbers.resize(std::min(kRun, bytes.size() / element.size));
      widen(bytes, element, numbers);
      pass_on(numbers);
    }
  };
}

void read_numbers(const StoredArray& array,
                  const std::function<void(std::span<const double>)>& take) {
  array.read(numbers_sink(array.element, take));
}

std::vector<double> all_numbers(const StoredArray& array) {
  std::vector<double> all;
  read_numbers(array, [&](auto some) { all.insert(all.end(), some.begin(), some.end()); });
  return all;
}

StoredArray array_of_numbers(const std::string& name, const std::string& origin,
                             const std::vector<double>& values, std::vector<std::size_t> dims) {
  const bool are_whole = std::ranges::all_of(
      values, [](double x) { return x == std::floor(x) && std::abs(x) < 0x1p53; });
  StoredArray array{.name = name,
                    .file = origin,
                    .origin = origin,
                    .dims = std::move(dims),
                    .element = {are_whole ? Kind::integer : Kind::real, 8}};
  are_whole ? read_from_copy<std::int64_t>(values, array) : read_from_copy<double>(values, array);
  return array;
}

StoredArray array_of_texts(const std::string& name, const std::string& origin,
                           std::vector<std::string> texts) {
  const auto held = std::make_shared<const std::vector<std::string>>(std::move(texts));
  return {.name = name,
          .file = origin,
          .origin = origin,
          .dims = {held->size()},
          .element = {Kind::text},
          .read_texts = [held] { return *held; }};
}

StoredArray named_array(const std::string& name, const std::function<StoredArray()>& open) {
  StoredArray array;
  try {
    array = open();
  } catch (const Error& error) {
    array.check = [message = std::string(error.what())] { refuse("{}", message); };
  }
  array.name = name;
  return array;
}

}  // namespace covey
