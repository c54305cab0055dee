// The IDX files of MNIST and its relatives: two zero bytes, a type, a rank, and then the sizes and
// the values, all big-endian.
#include <bit>

#include "base/error.hpp"
#include "data/arrays/formats.hpp"

namespace covey {
namespace {

Element element_of(char code) {
  using enum Element::Kind;
  constexpr bool kSwapped = std::endian::native != std::endian::big;
  switch (code) {
    case 0x08: return {natural, 1};
    case 0x09: return {integer, 1};
    case 0x0B: return {integer, 2, kSwapped};
    case 0x0C: return {integer, 4, kSwapped};
    case 0x0D: return {real, 4, kSwapped};
    case 0x0E: return {real, 8, kSwapped};
    default: return {};
  }
}

}  // namespace

bool is_idx(std::string_view first_bytes) {
  return first_bytes.size() >= 4 && first_bytes[0] == 0 && first_bytes[1] == 0 &&
         element_of(first_bytes[2]).is_number();
}

StoredArray open_idx(const Contents& contents) {
  ByteStream stream(contents);
  const std::string start = stream.read_text(4);
  if (!is_idx(start)) refuse("{} is neither an IDX nor a .npy file", contents.origin);
  std::vector<std::size_t> dims(static_cast<std::uint8_t>(start[3]));
  for (std::size_t& dim : dims) dim = stream.read_big_endian(4);
  return stream.rest_as_array(dims, element_of(start[2]));
}

}  // namespace covey
