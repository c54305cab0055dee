#include "base/npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/index.hpp"

namespace covey {
namespace {

/// `type` is NumPy's code for T, in this machine's byte order.
template <class T>
std::string encode(std::string_view type, const std::vector<std::size_t>& dims,
                   const std::vector<T>& values) {
  constexpr Index kPrefixBytes = 10, kAlignment = 64;
  std::string header = fmt::format("{{'descr': '={}', 'fortran_order': False, 'shape': ({},)}}",
                                   type, fmt::join(dims, ", "));
  const Index length = round_up(kPrefixBytes + std::ssize(header) + 1, kAlignment) - kPrefixBytes;
  header.resize(length - 1, ' ');
  std::string bytes = fmt::format("\x93NUMPY\1{}{}{}{}\n", '\0', static_cast<char>(length % 256),
                                  static_cast<char>(length / 256), header);
  return bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

template <class T>
std::string encode_as(std::string_view type, const Mask& mask) {
  std::vector<T> values(mask.places.values.size());
  std::ranges::transform(mask.places.values, values.begin(), [&](float place) {
    return static_cast<T>(mask.labels[static_cast<std::size_t>(place)]);
  });
  return encode(type, mask.places.dims, values);
}

}  // namespace

std::string encode_npy(const Array& array) { return encode("f4", array.dims, array.values); }

std::string encode_npy(const Mask& mask) {
  const bool fits_a_byte = std::ranges::all_of(mask.labels, std::in_range<std::uint8_t, Index>);
  return fits_a_byte ? encode_as<std::uint8_t>("u1", mask) : encode_as<std::int64_t>("i8", mask);
}

}  // namespace covey
