#include "data/holding.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include <cmath>
#include <mutex>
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
  const std::size_t start = field.offset_of(share.begin);
  const auto bytes = static_cast<double>(field.offset_of(share.end) - start);
  std::size_t done = 0;
  supply.read(share, [&](std::span<const std::byte> piece) {
    put(start + std::exchange(done, done + piece.size()), piece);
    progress("unpacking",
             std::llround(static_cast<double>(done) / bytes * static_cast<double>(field.count)),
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

std::shared_ptr<const RowReader> reader_of(const NodeFile& file, const Field& outline) {
  const auto read = [=](Index row, std::span<std::byte> bytes) {
    read_at(file.descriptor->number(), outline.offset_of(row), bytes, file.origin);
  };
  const auto expect = [=](Index row) {
    posix_fadvise(file.descriptor->number(), static_cast<off_t>(outline.offset_of(row)),
                  static_cast<off_t>(outline.offset_of(row + 1) - outline.offset_of(row)),
                  POSIX_FADV_WILLNEED);
  };
  const auto read_box = [=](Index row, const Box& box, std::span<std::byte> bytes) {
    ArrayOnDisk{file.descriptor->number(), outline.offset_of(row), outline.shape_of(row).spatial(),
                outline.pixel_bytes(), file.origin}
        .read(box, bytes);
  };
  return std::make_shared<RowReader>(read, expect, read_box);
}

/// For a field that has only whole rows. It keeps the last, since the windows of a sample follow
/// each other.
auto cutting_from_rows(const Field& field) {
  struct Last {
    std::mutex mutex;
    Index row = -1;
    Field values;
  };
  return [field, last = std::make_shared<Last>()](Index row, const Box& box,
                                                  std::span<std::byte> bytes) {
    const std::scoped_lock lock(last->mutex);
    if (last->row != row) last->values = field.row(row);
    last->row = row;
    std::ranges::copy(last->values.part(0, box).memory.bytes(), bytes.begin());
  };
}

Field in_node_file(const Group& group, const Group& node, const RowSupply& supply,
                   const ReadingProgress& progress) {
  Field field = supply.outline;
  const bool is_small = field.bytes() <= supply.most_held;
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
  if (!is_small) field.reader = reader_of(*file, supply.outline);
  return field;
}

Field streamed(const RowSupply& supply) {
  const auto read = [read_rows = supply.read](Index row, std::span<std::byte> bytes) {
    read_rows({row, row + 1}, filling(bytes));
  };
  Field field = supply.outline;
  field.reader = std::make_shared<RowReader>(read);
  field.reader = std::make_shared<RowReader>(
      read, supply.expect, supply.read_box ? supply.read_box : cutting_from_rows(field));
  return field;
}

}  // namespace

Field held(const Group& group, const RowSupply& supply, const ReadingProgress& progress) {
  const bool is_small = supply.outline.bytes() <= supply.most_held;
  if (is_small && group.max(supply.outline.memory.bytes().empty() ? 1 : 0) == 0)
    return supply.outline;
  if (!is_small && supply.is_quick) return streamed(supply);
  const Group node = group.node();
  const bool are_alone = group.max(node.size()) == 1;
  return is_small && are_alone ? in_own_memory(group, supply, progress)
                               : in_node_file(group, node, supply, progress);
}

}  // namespace covey
