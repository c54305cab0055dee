#include "data/holding.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cluster/node_file.hpp"

namespace covey {
namespace {

std::vector<std::string> scratch_folders(bool is_small) {
  std::vector<std::string> folders{"/tmp", "/var/tmp"};
  if (const char* own = std::getenv("TMPDIR"); own != nullptr && *own != 0) {
    folders.insert(folders.begin(), own);
  }
  folders.insert(is_small ? folders.begin() : folders.end(), "/dev/shm");
  return folders;
}

/// Gives `put` this rank's share of the bytes, each piece with its place.
void copy_share(const Group& node, const RowSupply& supply, const ReadingProgress& progress,
                const std::function<void(std::size_t, std::span<const std::byte>)>& put) {
  const Field& field = supply.outline;
  if (!supply.has_rows && !node.is_chief()) return;
  const Range share = Range{0, field.count}.part(node.rank(), supply.has_rows ? node.size() : 1);
  std::size_t done = 0;
  supply.read(share, [&](std::span<const std::byte> piece) {
    put(share.begin * field.row_bytes() + std::exchange(done, done + piece.size()), piece);
    progress("unpacking", static_cast<Index>(done / field.row_bytes()) * field.count / share.size(),
             field.count);
  });
}

Field in_own_memory(const Group& group, const RowSupply& supply, const ReadingProgress& progress) {
  Field field = supply.outline;
  group.agree([&] {
    field.memory = Mapping::anonymous(field.bytes());
    copy_share(Group(), supply, progress, [&](std::size_t at, std::span<const std::byte> piece) {
      std::ranges::copy(piece, &field.memory.bytes()[at]);
    });
  });
  return field;
}

std::shared_ptr<const RowReader> reader_of(const NodeFile& file, std::size_t each) {
  const auto read = [=](Index row, std::span<std::byte> bytes) {
    read_at(file.descriptor->number(), row * each, bytes, file.origin);
  };
  const auto expect = [=](Index row) {
    posix_fadvise(file.descriptor->number(), static_cast<off_t>(row * each),
                  static_cast<off_t>(each), POSIX_FADV_WILLNEED);
  };
  return std::make_shared<RowReader>(read, expect);
}

Field in_node_file(const Group& group, const Group& node, const RowSupply& supply,
                   const ReadingProgress& progress) {
  Field field = supply.outline;
  const bool is_small = field.bytes() <= kMostHeldBytes;
  const std::vector<std::string> folders = scratch_folders(is_small);
  const std::optional<NodeFile> file = NodeFile::reserve(group, node, field.bytes(), folders);
  if (!file) {
    throw AgreedError(
        Status::usage,
        fmt::format("{} takes {} to unpack, and there is no room for that in {}; set TMPDIR to a "
                    "larger folder, or let covey pack unpack it once",
                    supply.origin, bytes_text(static_cast<double>(field.bytes())),
                    fmt::join(folders, ", ")));
  }
  group.agree([&] {
    copy_share(node, supply, progress, [&](std::size_t at, std::span<const std::byte> piece) {
      write_at(file->descriptor->number(), at, piece, file->origin);
    });
    field.memory = Mapping::shared(*file->descriptor, field.bytes());
  });
  if (!is_small) field.reader = reader_of(*file, field.row_bytes());
  return field;
}

Field streamed(const RowSupply& supply) {
  const auto read = [read_rows = supply.read](Index row, std::span<std::byte> bytes) {
    read_rows({row, row + 1}, [next = bytes.data()](std::span<const std::byte> piece) mutable {
      next = std::ranges::copy(piece, next).out;
    });
  };
  Field field = supply.outline;
  field.reader = std::make_shared<RowReader>(read, supply.expect);
  return field;
}

}  // namespace

Field held(const Group& group, const RowSupply& supply, const ReadingProgress& progress) {
  const bool is_small = supply.outline.bytes() <= kMostHeldBytes;
  if (is_small && group.max(supply.outline.memory.bytes().empty() ? 1 : 0) == 0)
    return supply.outline;
  if (!is_small && supply.is_quick) return streamed(supply);
  const Group node = group.node();
  const bool are_alone = group.max(node.size()) == 1;
  return is_small && are_alone ? in_own_memory(group, supply, progress)
                               : in_node_file(group, node, supply, progress);
}

}  // namespace covey
