#pragma once

#include "base/field.hpp"
#include "cluster/group.hpp"
#include "data/arrays/stored_array.hpp"
#include "data/read_options.hpp"

namespace covey {

/// A field of more bytes is not kept in memory, but read as its rows are needed.
inline constexpr std::size_t kMostHeldBytes = 1 << 26;

/// Where the rows of a field come from.
struct RowSupply {
  Field outline;  ///< without rows, or with a mapping of them
  std::string origin;
  std::function<void(Range, const Sink&)> read;
  std::function<void(Index)> expect = [](Index /*row*/) {};
  bool has_rows = true;  ///< whether `read` takes any range, or only all
  bool is_quick = true;  ///< whether it keeps up with training that takes them one by one
  decltype(RowReader::read_box) read_box;
  std::size_t most_held = kMostHeldBytes;
};

/// The field, ready for any order of rows. One that is small is in memory, once on each node. One
/// that is large is read from its supply if that is quick, and else from a copy that the ranks of
/// each node make together. Collective.
Field held(const Group& group, const RowSupply& supply, const ReadingProgress& progress);

}  // namespace covey
