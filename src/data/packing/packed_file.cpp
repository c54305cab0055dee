#include "data/packing/packed_file.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"
#include "data/array_names.hpp"
#include "data/arrays/formats.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

constexpr std::string_view kKind = "packed";

/// Contiguous room in the file, which HDF5 leaves as it is.
struct SetAside {
  void apply(hid_t creation) const {
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
  }
};

/// Pixels can be mapped only where their address suits their type.
struct Aligned {
  void apply(hid_t access) const { H5Pset_alignment(access, 1, sizeof(double)); }
};

template <class Properties, class... Each>
Properties properties(const Each&... each) {
  Properties all;
  (all.add(each), ...);
  return all;
}

/// Numerals become numbers again, and labels that have names count from 0.
Labels in_canonical_form(Labels labels) {
  const auto numbers = labels.spelled_numbers();
  for (Index i = 0; !labels.class_names.empty() && i < std::ssize(labels.values); ++i) {
    const Index place = labels.place_of(i);
    labels.values[i] = numbers ? (*numbers)[place] : place;
  }
  if (numbers) labels.class_names.clear();
  return labels;
}

/// They go to the root, unless it has others already.
void write_class_names(HighFive::File& file, const HighFive::Group& group,
                       const std::vector<std::string>& names) {
  if (names.empty()) return;
  if (!file.exist("class_names")) {
    write_strings(file.getGroup("/"), "class_names", names);
  } else if (read_strings(file.getDataSet("class_names")) != names) {
    write_strings(group, "class_names", names);
  }
}

/// Returns where its values go.
std::size_t set_aside(HighFive::Group& group, const PackedArray& array, Index count) {
  std::vector<std::size_t> dims{static_cast<std::size_t>(count)};
  dims.insert(dims.end(), array.sample.begin(), array.sample.end());
  const HighFive::DataType type =
      with_pixel_type(array.type, []<class T>(T) { return HighFive::create_datatype<T>(); });
  return group
      .createDataSet(array.name, HighFive::DataSpace(dims), type,
                     properties<HighFive::DataSetCreateProps>(SetAside{}, Timeless{}))
      .getOffset();
}

void write_groups(HighFive::Group& group, const std::vector<std::string>& groups,
                  const std::string& column) {
  write_strings(group, kGroupsName, groups);
  const bool is_free = role_of(column) == Role::unknown && split_in_name(column).first == "root" &&
                       column.find_first_of("/.") == std::string::npos && !column.empty() &&
                       column != kResizeName && column != kPaddingName && !group.exist(column);
  if (is_free) group.createHardLink(column, group.getDataSet(kGroupsName));
}

std::vector<std::size_t> write_split(HighFive::File& file, const PackedSplit& split,
                                     const std::string& group_column) {
  HighFive::Group group =
      split.name == "root"
          ? file.getGroup("/")
          : file.createGroup(split.name, properties<HighFive::GroupCreateProps>(Timeless{}));
  if (split.labels) {
    const Labels labels = in_canonical_form(*split.labels);
    write_integers(group, "labels", labels.values);
    write_class_names(file, group, labels.class_names);
  }
  write_class_names(file, group, split.target_names);
  if (!split.files.empty()) write_strings(group, "files", split.files);
  if (!split.groups.empty()) write_groups(group, split.groups, group_column);
  std::vector<std::size_t> offsets;
  offsets.reserve(split.arrays.size());
  for (const PackedArray& array : split.arrays)
    offsets.push_back(set_aside(group, array, split.count));
  return offsets;
}

/// No less than the file will take.
double bytes_needed(const PackedOutline& outline) {
  const auto padded = [](const std::vector<std::string>& texts) {
    return texts.empty() ? 0
                         : texts.size() * std::ranges::max(texts, {}, &std::string::size).size();
  };
  std::size_t bytes = 1 << 16;
  for (const PackedSplit& split : outline.splits) {
    bytes += split.count * sizeof(Index) + padded(split.files) + padded(split.groups) +
             padded(split.labels ? split.labels->class_names : split.target_names);
    for (const PackedArray& array : split.arrays)
      bytes += split.count * array.sample.size() * size_of(array.type);
  }
  return static_cast<double>(bytes);
}

/// So that no work is wasted, and HDF5, which does not recover from it, never meets a full disk.
void check_room(const std::string& partial, const std::string& path, double bytes) {
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  struct statvfs disk{};
  if (!file || fstatvfs(file.number(), &disk) != 0) cannot_write(path);
  const double room = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize);
  if (disk.f_blocks > 0 && bytes > room) {
    fail("cannot write {}: it takes {}, and its disk has {} free", path, bytes_text(bytes),
         bytes_text(room));
  }
  if (ftruncate(file.number(), static_cast<off_t>(bytes)) != 0) cannot_write(path);
}

/// Returns where the values of the large arrays go.
std::vector<std::vector<std::size_t>> write_outline(const std::string& partial,
                                                    const std::string& path,
                                                    const PackedOutline& outline) {
  check_room(partial, path, bytes_needed(outline));
  const HighFive::SilenceHDF5 quiet;
  try {
    const HighFive::FileVersionBounds format(H5F_LIBVER_V18, H5F_LIBVER_V18);
    HighFive::File file(partial, HighFive::File::Truncate,
                        properties<HighFive::FileCreateProps>(Timeless{}),
                        properties<HighFive::FileAccessProps>(NoLocking{}, Aligned{}, format));
    file.createAttribute(kPackedVersionName, kPackedVersion);
    if (outline.resize)
      write_strings(file.getGroup("/"), kResizeName,
                    {std::string(name_of(*outline.resize, kResizeNames))});
    if (outline.padding) write_integers(file.getGroup("/"), kPaddingName, {*outline.padding});
    std::vector<std::vector<std::size_t>> offsets;
    offsets.reserve(outline.splits.size());
    for (const PackedSplit& split : outline.splits)
      offsets.push_back(write_split(file, split, outline.group_column));
    file.flush();
    return offsets;
  } catch (const HighFive::Exception& error) {
    fail("cannot write {}: {}", path, error.what());
  }
}

}  // namespace

PackedFile::Temporary::Temporary(const std::string& beside) {
  static int made = 0;
  path = fmt::format("{}.{}-{}{}", beside, getpid(), ++made, kPartialEnding);
}

PackedFile::Temporary::~Temporary() { unlink(path.c_str()); }

PackedFile::PackedFile(std::string path, const PackedOutline& outline)
    : path_(std::move(path)),
      partial_(path_),
      next_(write_outline(partial_.path, path_, outline)),
      file_(open(partial_.path.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (!file_) cannot_write(path_);
}

void PackedFile::append(std::size_t split, std::size_t array, std::span<const std::byte> values) {
  write_at(file_.number(), next_[split][array], values, path_);
  next_[split][array] += values.size();
}

void PackedFile::commit() {
  if (fsync(file_.number()) != 0) cannot_write(path_);
  put_seal(path_, kKind, partial_.path);
  if (rename(partial_.path.c_str(), path_.c_str()) != 0) cannot_write(path_);
}

bool is_packed_file(const std::string& path) { return is_sealed(path, kKind); }

}  // namespace covey
