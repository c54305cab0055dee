#include "data/arrays/stored_array.hpp"

#include <fmt/ranges.h>
#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"

namespace covey {
namespace {

using Kind = Element::Kind;

template <class T>
void widen(std::span<const std::byte> bytes, bool swapped, std::span<double> numbers) {
  std::array<std::byte, sizeof(T)> value{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(value.data(), &bytes[i * sizeof(T)], sizeof(T));
    if (swapped) std::ranges::reverse(value);
    numbers[i] = hwy::ConvertScalarTo<double>(hwy::BitCastScalar<T>(value));
  }
}

/// The `widen` for whichever of the types has this size.
template <class T, class... Wider>
auto widener_among(std::size_t size) {
  if constexpr (sizeof...(Wider) > 0) {
    if (size != sizeof(T)) return widener_among<Wider...>(size);
  }
  return &widen<T>;
}

auto widener(const Element& element) {
  if (element.kind == Kind::real) return widener_among<hwy::float16_t, float, double>(element.size);
  if (element.kind == Kind::integer) {
    return widener_among<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(element.size);
  }
  return widener_among<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(element.size);
}

}  // namespace

double StoredArray::size() const {
  if (std::ranges::count(dims, 0) > 0) return 0;
  double values = 1;
  for (const std::size_t dim : dims) values *= static_cast<double>(dim);
  return values;
}

std::string StoredArray::form() const {
  constexpr std::array kNames{"bool", "uint", "int", "float", "text", "other"};
  const bool has_width = element.is_number() && element.kind != Kind::boolean;
  return fmt::format("({}) {}{}", fmt::join(dims, ", "),
                     kNames.at(static_cast<std::size_t>(element.kind)),
                     has_width ? std::to_string(8 * element.size) : "");
}

void read_numbers(const StoredArray& array,
                  const std::function<void(std::span<const double>)>& take) {
  constexpr std::size_t kRun = 4096;
  const Element& element = array.element;
  const auto convert = widener(element);
  std::vector<double> numbers;
  array.read([&](std::span<const std::byte> bytes) {
    for (; !bytes.empty(); bytes = bytes.subspan(numbers.size() * element.size)) {
      numbers.resize(std::min(kRun, bytes.size() / element.size));
      convert(bytes, element.swapped, numbers);
      take(numbers);
    }
  });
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
