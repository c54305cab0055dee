#include "base/npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/index.hpp"

namespace covey {
namespace {

/// Version 3 has a longer count of the header's bytes, and names in UTF-8.
std::string header_of(const std::string& type, std::span<const std::size_t> dims, int version) {
  constexpr Index kAlignment = 64;
  const Index count_bytes = version == 1 ? 2 : 4, prefix_bytes = 8 + count_bytes;
  std::string header = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({},)}}", type,
                                   fmt::join(dims, ", "));
  const Index length = round_up(prefix_bytes + std::ssize(header) + 1, kAlignment) - prefix_bytes;
  header.resize(length - 1, ' ');
  std::string prefix = fmt::format("\x93NUMPY{}{}", static_cast<char>(version), '\0');
  for (Index i = 0; i < count_bytes; ++i) prefix += static_cast<char>(length >> (8 * i));
  return prefix + header + '\n';
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::string labels_of(const Mask& mask) {
  std::vector<T> values(mask.places.values.size());
  std::ranges::transform(mask.places.values, values.begin(), [&](float place) {
    return static_cast<T>(mask.labels[static_cast<std::size_t>(place)]);
  });
  return bytes_of(values);
}

}  // namespace

NumpyArray::NumpyArray(const Array& array)
    : type("f4"), dims(array.dims), bytes(bytes_of(array.values)) {}

NumpyArray::NumpyArray(const Mask& mask) : dims(mask.places.dims) {
  const bool fits_a_byte = std::ranges::all_of(mask.labels, std::in_range<std::uint8_t, Index>);
  type = fits_a_byte ? "u1" : "i8";
  bytes = fits_a_byte ? labels_of<std::uint8_t>(mask) : labels_of<std::int64_t>(mask);
}

std::string encode_npy(const NumpyArray& array) {
  return header_of(fmt::format("'={}'", array.type), array.dims, 1) + array.bytes;
}

std::string encode_npy(const std::vector<NumpyArray>& arrays,
                       const std::vector<std::string>& names) {
  std::string fields;
  for (std::size_t i = 0; const NumpyArray& array : arrays) {
    fields += fmt::format("({:?}, '={}', [{}]), ", names[i++], array.type,
                          fmt::join(std::span(array.dims).subspan(1), ", "));
  }
  const std::size_t count = arrays.front().dims.front();
  std::string file = header_of('[' + fields + ']', {&count, 1}, 3);
  for (std::size_t row = 0; row < count; ++row) {
    for (const NumpyArray& array : arrays) {
      const std::size_t each = array.bytes.size() / count;
      file.append(array.bytes, row * each, each);
    }
  }
  return file;
}

}  // namespace covey
