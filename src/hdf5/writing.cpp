#include "hdf5/writing.hpp"

#include <hdf5.h>

#include <algorithm>

#include "base/error.hpp"

namespace covey {
namespace {

using HighFive::DataSpace;

struct InMemory {
  void apply(hid_t access) const { H5Pset_fapl_core(access, 1 << 20, false); }
};

struct Fletcher32 {
  void apply(hid_t creation) const { H5Pset_fletcher32(creation); }
};

/// Of fixed length, because the heap that holds variable strings has no checksum.
HighFive::DataType text_type(std::size_t length) {
  return HighFive::FixedLengthStringType(std::max<std::size_t>(1, length),
                                         HighFive::StringPadding::NullPadded,
                                         HighFive::CharacterSet::Utf8);
}

/// Checksums need chunks. These are equal runs of whole rows, of some 16 MiB at most.
void write_checked(HighFive::Group& group, const std::string& name,
                   const std::vector<std::size_t>& dims, const HighFive::DataType& type,
                   const char* bytes) {
  const DataSpace space(dims);
  const std::size_t chunks = 1 + space.getElementCount() * type.getSize() / (1 << 24);
  std::vector<hsize_t> chunk(dims.begin(), dims.end());
  chunk[0] = (dims[0] + chunks - 1) / chunks;
  HighFive::DataSetCreateProps properties;
  properties.add(HighFive::Chunking(chunk));
  properties.add(Fletcher32{});
  properties.add(Timeless{});
  group.createDataSet(name, space, type, properties).write_raw(bytes, type);
}

}  // namespace

std::string hdf5_image(const std::function<void(HighFive::File&)>& fill) {
  HighFive::FileAccessProps properties;
  properties.add(InMemory{});
  properties.add(HighFive::FileVersionBounds(H5F_LIBVER_V18, H5F_LIBVER_V18));
  HighFive::File file("covey-image-in-memory", HighFive::File::Truncate, properties);
  fill(file);
  file.flush();
  std::string image(std::max<ssize_t>(0, H5Fget_file_image(file.getId(), nullptr, 0)), '\0');
  if (image.empty() || H5Fget_file_image(file.getId(), image.data(), image.size()) < 0) {
    fail("HDF5 could not make a file in memory");
  }
  return image;
}

void write_array(HighFive::Group group, const std::string& name, const Array& array) {
  if (array.dims.empty()) {  // a single number cannot have chunks
    HighFive::DataSetCreateProps properties;
    properties.add(Timeless{});
    group.createDataSet(name, array.values.front(), properties);
    return;
  }
  write_checked(group, name, array.dims, HighFive::create_datatype<float>(),
                reinterpret_cast<const char*>(array.values.data()));
}

void write_doubles(HighFive::Group group, const std::string& name,
                   const std::vector<std::size_t>& dims, const std::vector<double>& values) {
  write_checked(group, name, dims, HighFive::create_datatype<double>(),
                reinterpret_cast<const char*>(values.data()));
}

void write_integers(HighFive::Group group, const std::string& name,
                    const std::vector<std::int64_t>& values, std::size_t columns) {
  write_checked(
      group, name,
      columns > 0 ? std::vector{values.size() / columns, columns} : std::vector{values.size()},
      HighFive::create_datatype<std::int64_t>(), reinterpret_cast<const char*>(values.data()));
}

void write_strings(HighFive::Group group, const std::string& name,
                   const std::vector<std::string>& texts) {
  std::size_t length = 1;
  for (const std::string& text : texts) length = std::max(length, text.size());
  std::string padded;
  for (const std::string& text : texts) padded.append(text).append(length - text.size(), '\0');
  write_checked(group, name, {texts.size()}, text_type(length), padded.data());
}

void write_text_attribute(HighFive::Group group, const std::string& name, const std::string& text) {
  const HighFive::DataType type = text_type(text.size());
  group.createAttribute(name, DataSpace::Scalar(), type).write_raw(text.c_str(), type);
}

}  // namespace covey
