#include "base/npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/index.hpp"

namespace covey {
namespace {

/// Version 3 has a longer count of the header's bytes, and names in UTF-8.
std::string header_of(const std::string& type, const Shape& dims, int version) {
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

}  // namespace

std::string npy_header(const std::vector<NumpyColumn>& columns, Index rows) {
  Shape dims{rows};
  if (columns.size() == 1) {
    for (const Index side : columns.front().row) dims.append(side);
    return header_of(fmt::format("'={}'", columns.front().type), dims, 1);
  }
  std::string fields;
  for (const auto& [name, type, row] : columns)
    fields += fmt::format("({:?}, '={}', [{}]), ", name, type, fmt::join(row, ", "));
  return header_of('[' + fields + ']', dims, 3);
}

}  // namespace covey
