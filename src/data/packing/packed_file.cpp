#include "data/packing/packed_file.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/arrays/formats.hpp"
#include "hdf5/reading.hpp"
#include "hdf5/writing.hpp"

namespace covey {
namespace {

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

/// Class names go to the root, unless it has others already.
void write_labels(HighFive::File& file, const HighFive::Group& group, const Labels& labels) {
  write_integers(group, "labels", labels.values);
  if (labels.class_names.empty()) return;
  if (!file.exist("class_names")) {
    write_strings(file.getGroup("/"), "class_names", labels.class_names);
  } else if (read_strings(file.getDataSet("class_names")) != labels.class_names) {
    write_strings(group, "class_names", labels.class_names);
  }
}

/// Returns where its pixels go.
std::size_t write_split(HighFive::File& file, const PackedSplit& split) {
  HighFive::Group group =
      split.name == "root"
          ? file.getGroup("/")
          : file.createGroup(split.name, properties<HighFive::GroupCreateProps>(Timeless{}));
  if (split.labels) write_labels(file, group, in_canonical_form(*split.labels));
  if (!split.files.empty()) write_strings(group, "files", split.files);
  const auto [height, width, channels, depth] = split.form.shape;
  const std::array dims{split.count, height, width, channels};
  const HighFive::DataType type =
      with_pixel_type(split.form.type, []<class T>(T) { return HighFive::create_datatype<T>(); });
  return group
      .createDataSet("images", HighFive::DataSpace(dims.begin(), dims.end()), type,
                     properties<HighFive::DataSetCreateProps>(SetAside{}, Timeless{}))
      .getOffset();
}

/// No less than the file will take.
double bytes_needed(const std::vector<PackedSplit>& splits) {
  const auto padded = [](const std::vector<std::string>& texts) {
    return texts.empty() ? 0
                         : texts.size() * std::ranges::max(texts, {}, &std::string::size).size();
  };
  double bytes = 1 << 16;
  for (const PackedSplit& split : splits) {
    bytes += static_cast<double>(split.bytes() + split.count * sizeof(Index) + padded(split.files) +
                                 (split.labels ? padded(split.labels->class_names) : 0));
  }
  return bytes;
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

/// Writes all but the pixels, and returns where those go.
std::vector<std::size_t> write_outline(const std::string& partial, const std::string& path,
                                       const std::vector<PackedSplit>& splits) {
  check_room(partial, path, bytes_needed(splits));
  const HighFive::SilenceHDF5 quiet;
  try {
    const HighFive::FileVersionBounds format(H5F_LIBVER_V18, H5F_LIBVER_V18);
    HighFive::File file(partial, HighFive::File::Truncate,
                        properties<HighFive::FileCreateProps>(Timeless{}),
                        properties<HighFive::FileAccessProps>(NoLocking{}, Aligned{}, format));
    file.createAttribute(kPackedVersionName, kPackedVersion);
    std::vector<std::size_t> offsets;
    offsets.reserve(splits.size());
    for (const PackedSplit& split : splits) offsets.push_back(write_split(file, split));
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

PackedFile::PackedFile(std::string path, std::vector<PackedSplit> splits)
    : path_(std::move(path)),
      splits_(std::move(splits)),
      partial_(path_),
      offsets_(write_outline(partial_.path, path_, splits_)),
      written_(splits_.size()),
      file_(open(partial_.path.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (!file_) cannot_write(path_);
}

void PackedFile::append(std::size_t split, std::span<const std::byte> pixels) {
  const auto place = static_cast<off_t>(offsets_[split] + written_[split]);
  if (lseek(file_.number(), place, SEEK_SET) < 0) cannot_write(path_);
  write_all(file_.number(), {reinterpret_cast<const char*>(pixels.data()), pixels.size()}, path_);
  written_[split] += pixels.size();
}

void PackedFile::append(const PackedFile& other) {
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    append(i, Mapping::of_file(other.partial_.path, other.offsets_[i], other.written_[i]).bytes());
  }
}

void PackedFile::commit() {
  if (fsync(file_.number()) != 0 || rename(partial_.path.c_str(), path_.c_str()) != 0) {
    cannot_write(path_);
  }
}

bool is_packed_file(const std::string& path) {
  try {
    return open_hdf5(path).hasAttribute(kPackedVersionName);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace covey
