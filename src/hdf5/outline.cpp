#include "hdf5/outline.hpp"

#include "base/error.hpp"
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

/// Values can be mapped only where their address suits their type.
struct Aligned {
  void apply(hid_t access) const { H5Pset_alignment(access, 1, sizeof(double)); }
};

template <class Properties, class... Each>
Properties properties(const Each&... each) {
  Properties all;
  (all.add(each), ...);
  return all;
}

}  // namespace

void write_outline(const PartialFile& file, const std::function<void(HighFive::File&)>& fill) {
  const HighFive::SilenceHDF5 quiet;
  try {
    const HighFive::FileVersionBounds format(H5F_LIBVER_V18, H5F_LIBVER_V18);
    HighFive::File outline(file.temporary(), HighFive::File::Truncate,
                           properties<HighFive::FileCreateProps>(Timeless{}),
                           properties<HighFive::FileAccessProps>(NoLocking{}, Aligned{}, format));
    fill(outline);
    outline.flush();
  } catch (const HighFive::Exception& error) {
    fail("cannot write {}: {}", file.path(), error.what());
  }
}

std::size_t set_aside(HighFive::Group group, const std::string& name,
                      const std::vector<std::size_t>& dims, const HighFive::DataType& type) {
  return group
      .createDataSet(name, HighFive::DataSpace(dims), type,
                     properties<HighFive::DataSetCreateProps>(SetAside{}, Timeless{}))
      .getOffset();
}

HighFive::Group make_group(HighFive::File& file, const std::string& name) {
  return file.createGroup(name, properties<HighFive::GroupCreateProps>(Timeless{}));
}

}  // namespace covey
