#include "data/copies.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "cluster/sameness.hpp"

namespace covey {
namespace {

void require_same_text(const Group& group, const std::string& text, const std::string& origin) {
  require_same(group, text, "its copy of " + origin, "copy the data to every node again");
}

void require_same_checksum(const Group& group, const Checksum& checksum,
                           const std::string& origin) {
  require_same_text(group, fmt::format("checksum {:08x}", checksum.value()), origin);
}

}  // namespace

void require_same_copy(const Group& group, const std::vector<StoredArray>& arrays,
                       const std::string& origin) {
  std::string text;
  for (const StoredArray& array : arrays) {
    text += fmt::format("{} {}, stored {}\n", array.name, array.form(),
                        array.offset ? "plainly" : "in pieces of " + counted(array.grain, "row"));
  }
  require_same_text(group, text, origin);
}

void require_same_copy(const Group& group, const Field& field, const std::string& origin) {
  constexpr Index kMostRows = 256, kMostBytes = 1 << 24;
  if (group.size() == 1) return;
  Checksum checksum;
  group.agree([&] {
    if (!field.reader && field.bytes() <= kMostBytes)
      return checksum.add(field.values<const std::byte>());
    const Index rows =
        std::clamp<Index>(kMostBytes / static_cast<Index>(field.row_bytes()), 1, kMostRows);
    for (Index row = field.count - 1; row >= 0; row -= divide_up(field.count, rows))
      checksum.add(field.row(row).values<const std::byte>());
  });
  require_same_checksum(group, checksum, origin);
}

void require_same_copy(const Group& group, const StoredImages& stored) {
  constexpr Index kRows = 8;
  if (group.size() == 1 || !stored.has_rows()) return;
  Checksum checksum;
  group.agree([&] {
    for (Index row = stored.count() - 1; row >= 0; row -= divide_up(stored.count(), kRows))
      stored.read({row, row + 1}, [&](std::span<const std::byte> some) { checksum.add(some); });
  });
  require_same_checksum(group, checksum, stored.array().origin);
}

void require_same_copy(const Group& group, std::span<const Index> numbers,
                       const std::string& origin) {
  Checksum checksum;
  checksum.add(numbers);
  require_same_checksum(group, checksum, origin);
}

void require_same_copy(const Group& group, const std::vector<std::string>& names,
                       const std::string& origin) {
  require_same_text(group, fmt::format("{}", fmt::join(names, "\n")), origin);
}

}  // namespace covey
